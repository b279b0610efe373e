"""Groups the locations of sessions into repositories. The result depends on the set of locations, not on its order."""

from collections import defaultdict
from collections.abc import Iterable

from viewer.model.sessions import Location, folder_name
from viewer.projects.paths import checkout_of, home_of, is_general, parents_of


def project_paths(locations: Iterable[Location]) -> dict[Location, str]:
    """The path of each location's project: that of its main folder or, if none is known, of its remote."""
    return _Grouping(locations).paths()


class _Grouping:
    """Folders and remotes are in lower case here. A project is identified by its remote, or else by a folder."""

    def __init__(self, locations: Iterable[Location]) -> None:
        self._spelling: dict[str, str] = {}
        # The locations at each checkout, and the remotes that were logged there.
        self._locations: dict[str, list[Location]] = defaultdict(list)
        self._remotes: dict[str, set[str]] = defaultdict(set)
        self._repositories: set[str] = set()
        # For each worktree in a tool's central folder, the home that it is in.
        self._central: dict[str, str] = {}
        for location in sorted(locations):
            checkout = checkout_of(location.folder)
            folder = self._lowered(checkout.folder)
            self._locations[folder].append(location)
            if location.remote:
                self._remotes[folder].add(self._lowered(location.remote))
            if checkout.central_home is not None:
                self._central[folder] = checkout.central_home
            elif (location.in_repository or checkout.in_worktree) and not is_general(folder):
                self._repositories.add(folder)
        # Remotes that are another address of the same repository, such as a fork's.
        self._aliases: dict[str, str] = {}
        self._projects: dict[Location, str] = {}
        self._main_folders: dict[str, set[str]] = defaultdict(set)
        # By name, the projects that a central worktree may belong to, each with the home that it is in.
        self._named: dict[str, set[tuple[str, str | None]]] = defaultdict(set)

    def paths(self) -> dict[Location, str]:
        tops = self._top_folders()
        for top in sorted(set(tops.values())):
            self._find_aliases(top)
        for folder, top in tops.items():
            self._assign(folder, top)
        self._assign_central_by_remote()
        self._assign_central_by_name()
        paths = {project: self._spelling[self._main_folder(project)] for project in set(self._projects.values())}
        return {location: paths[project] for location, project in self._projects.items()}

    def _top_folders(self) -> dict[str, str]:
        """For each folder, the top of its repository as far as it is known, which also gets the folder's remotes."""
        tops: dict[str, str] = {}
        # A folder sorts after its parents.
        for folder in sorted(self._locations.keys() - self._central.keys()):
            above = next((tops[parent] for parent in parents_of(folder) if parent in self._repositories), None)
            tops[folder] = above if above and not self._is_nested_repository(folder, above) else folder
            self._remotes[tops[folder]] |= self._remotes[folder]
        return tops

    def _is_nested_repository(self, folder: str, above: str) -> bool:
        """Whether it has another remote than the folder above or, if that one's is unknown, is named after its own."""
        inner, outer = _names(self._remotes[folder]), _names(self._remotes[above])
        if inner and outer:
            return inner.isdisjoint(outer)
        return folder_name(folder) in inner - {folder_name(above)}

    def _find_aliases(self, top: str) -> None:
        """A folder's remotes are one repository if it was forked or renamed, but not in a container's `/workspace`."""
        remotes = set(map(self._canonical, self._remotes[top]))
        if len(names := _names(self._remotes[top])) == 1 or folder_name(top) in names:
            first, *others = sorted(remotes)
            self._aliases |= dict.fromkeys(others, first)

    def _assign(self, folder: str, top: str) -> None:
        remotes = set(map(self._canonical, self._remotes[top]))
        usual = min(remotes) if len(remotes) == 1 else top
        for location in self._locations[folder]:
            project = self._projects[location] = self._canonical(location.remote.casefold()) or usual
            if project == usual:
                self._main_folders[project].add(top)
            for name in _names([top, project]):
                self._named[name].add((project, home_of(top)))

    def _assign_central_by_remote(self) -> None:
        """Few agents log a remote, so a remote that no other folder has may be that of a project with its name."""
        known = set(self._projects.values())
        remotes = {
            (folder, location): self._canonical(location.remote.casefold())
            for folder in self._central
            for location in self._locations[folder]
            if location.remote
        }
        claims: dict[str, set[str]] = defaultdict(set)
        for (folder, _), remote in remotes.items():
            project = self._only_project_named(folder_name(folder), self._central[folder])
            if remote not in known and project in self._locations:
                claims[project].add(remote)
        claimed = {min(claimants): project for project, claimants in claims.items() if len(claimants) == 1}
        for (folder, location), remote in remotes.items():
            project = self._projects[location] = claimed.get(remote, remote)
            for name in _names([folder, remote]):
                self._named[name].add((project, self._central[folder]))

    def _assign_central_by_name(self) -> None:
        unmatched: dict[tuple[str, str], str] = {}
        for folder, home in self._central.items():
            name = folder_name(folder)
            project = self._only_project_named(name, home) or unmatched.setdefault((name, home), folder)
            for location in self._locations[folder]:
                self._projects.setdefault(location, project)

    def _only_project_named(self, name: str, home: str) -> str | None:
        """A project in another user's home does not count."""
        found = {project for project, its_home in self._named[name] if its_home in (home, None)}
        return found.pop() if len(found) == 1 else None

    def _main_folder(self, project: str) -> str:
        """Of several clones, one that is named after the repository, and then the one with the shortest path."""
        return min(
            self._main_folders[project],
            key=lambda folder: (folder_name(folder) != folder_name(project), len(folder), folder),
            default=project,
        )

    def _canonical(self, remote: str) -> str:
        while remote in self._aliases:
            remote = self._aliases[remote]
        return remote

    def _lowered(self, path: str) -> str:
        self._spelling.setdefault(path.casefold(), path)
        return path.casefold()


def _names(paths: Iterable[str]) -> set[str]:
    return set(map(folder_name, paths))
