"""What projects are called on pages and in the project filter."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from viewer.model.ids import digest
from viewer.model.sessions import Location, folder_name
from viewer.projects.grouping import project_paths
from viewer.projects.paths import comparable


class Project(NamedTuple):
    label: str
    path: str
    # The value for which the filter gives this project alone. It is the label, unless a folder elsewhere has that name.
    value: str

    @property
    def id(self) -> str:
        """A value for the filter that a page can hold even if the path has a secret or an invisible character."""
        return digest(self.path)

    @property
    def keys(self) -> list[str]:
        """The values that select it, in their comparable form. The label comes first."""
        return [comparable(key) for key in (self.label, self.path, folder_name(self.path), self.id)]


def projects_of(locations: Collection[Location]) -> dict[Location, Project]:
    """Each machine's are worked out alone, since its paths say nothing about another's folders."""
    by_machine: dict[str, list[Location]] = defaultdict(list)
    for location in locations:
        by_machine[location.machine].append(location)
    return {location: project for own in by_machine.values() for location, project in _on_one_machine(own).items()}


def _on_one_machine(locations: Collection[Location]) -> dict[Location, Project]:
    paths = project_paths(locations)
    having_folder: dict[str, set[str]] = defaultdict(set)
    for location, path in paths.items():
        having_folder[comparable(folder_name(location.folder))].add(path)
    projects = {
        path: Project(label, path, label if having_folder[comparable(label)] <= {path} else path)
        for path, label in _shortest_labels(set(paths.values())).items()
    }
    return {location: projects[path] for location, path in paths.items()}


def _shortest_labels(paths: Iterable[str]) -> dict[str, str]:
    """For each path, its fewest last parts that no other path ends in."""
    labels: dict[str, str] = {}
    unlabelled, length = list(paths), 1
    while unlabelled:
        endings = {path: "/".join(path.split("/")[-length:]) or path for path in unlabelled}
        sharing: dict[str, int] = defaultdict(int)
        for ending in endings.values():
            sharing[comparable(ending)] += 1
        labels |= {path: end for path, end in endings.items() if sharing[comparable(end)] == 1 or end == path}
        unlabelled, length = [path for path in unlabelled if path not in labels], length + 1
    return labels
