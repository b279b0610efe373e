"""The interface to a database or folder that holds many sessions, whose records are changed and deleted in place.

Each session is a member of its container, and is a source of its own. A member has a path below its container's, at
which no file exists. A kept or mirrored copy of its records is a real file with the same name.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, TypeVar
from urllib.parse import quote, unquote

from viewer.follow.files import Stamp

T = TypeVar("T")

_MEMBER_SUFFIX = ".session-records"


class Version(NamedTuple):
    """What can be learnt of a record without reading it."""

    key: str
    # The number of rows or files that it is made of. If that falls, something was deleted.
    pieces: int
    # Changes whenever the record does.
    checksum: int


class Records(Protocol):
    """One session's records at one moment. They hold only what may be indexed, shown, kept or sent."""

    def versions(self) -> list[Version]:
        """In the order of the transcript. Raises `FileNotFoundError` if the session is gone."""

    def fetch(self, key: str) -> bytes:
        """The record as a JSON object."""


class Container(ABC):
    """Its methods raise `OSError` if it cannot be read, with a message for the user."""

    def __init__(self, path: str) -> None:
        self.path = path

    @staticmethod
    @abstractmethod
    def holding(file: str) -> str | None:
        """The path of the container that a file is part of, going by the file's path alone."""

    @staticmethod
    @abstractmethod
    def is_at(path: str) -> bool:
        """Whether a container at this path would be of this kind."""

    @property
    def polled(self) -> tuple[str, ...]:
        """The few files, if there are such, of which one changes whenever any session does."""
        return ()

    @abstractmethod
    def changes(self, files: Mapping[str, Stamp | None]) -> dict[str, Stamp | None]:
        """Given its files that changed since the last call, the stamps of the sessions that may have, by native id.

        None stands for what is gone. A session's stamp has a checksum as its `inode`, and an estimate as its `size`.
        """

    @abstractmethod
    def read(self, session: str, run: Callable[[Records], T]) -> T:
        """Call `run` with a session's records, perhaps more than once. It should return soon."""


def member_path(container: str, agent: str, session: str) -> str:
    return os.path.join(container, f"{quote(session, safe='')}.{agent}{_MEMBER_SUFFIX}")


def is_member(path: str) -> bool:
    return path.endswith(_MEMBER_SUFFIX)


def session_of(member: str) -> str:
    return unquote(os.path.basename(member).removesuffix(_MEMBER_SUFFIX).rpartition(".")[0])


def agent_of(member: str) -> str:
    return member.removesuffix(_MEMBER_SUFFIX).rpartition(".")[2]
