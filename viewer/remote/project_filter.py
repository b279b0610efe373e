"""`send --project`: which sessions belong to the projects that the user has agreed to share."""

import os
from collections.abc import Sequence

from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.projects.paths import checkout_of, normalised, parents_of


class ProjectFilter:
    def __init__(self, projects: Sequence[str]) -> None:
        """Each is a folder's path or, with no slash in it, a folder's name. Raises `InputError`."""
        self._names, self._folders = set[str](), set[str]()
        for project in projects:
            if project not in ("", ".", "..") and not {"/", os.sep} & set(project):
                self._names.add(normalised(project).casefold())
            elif os.path.isdir(project):
                self._folders |= {normalised(os.path.abspath(project)), normalised(os.path.realpath(project))}
            else:
                raise InputError(f"--project: {printable(project)!r} is not a folder")

    def admits(self, cwd: str) -> bool:
        """Whether a working directory is in one of the folders, or in a worktree that is kept in or beside one."""
        places = {normalised(cwd), checkout_of(cwd).folder}
        places |= {parent for place in places for parent in parents_of(place)}
        names = {place.rpartition("/")[2].casefold() for place in places}
        return bool(places & self._folders or names & self._names)
