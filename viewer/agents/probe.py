"""The interface by which an agent's sessions are matched with its processes."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from viewer.follow.processes import ProcessTable
from viewer.model.blocks import Block
from viewer.model.sessions import Session
from viewer.model.status import Presence


class LogState(NamedTuple):
    """A session whose log has been read to its end."""

    session: Session
    path: str
    # When its file last changed, in seconds since 1970.
    modified: float
    # The calls that the agent must finish before it goes on, oldest first. A script comes before the calls in it.
    pending: list[Block]


class Probe(ABC):
    """One instance follows all the processes of an agent."""

    # Whether `notice` is to be called.
    needs_logs: ClassVar[bool] = True

    def __init__(self, table: ProcessTable) -> None:
        self.table = table
        # The results of `status_folder` that are inside the watched paths. No other folder may be read.
        self.folders: set[str] = set()

    @staticmethod
    def status_folder(log: str) -> str | None:
        """Where the agent's processes keep status files, given one of its logs."""
        return None

    def notice(self, log: LogState) -> None:  # noqa: B027
        """Called for each recent log at the start, and after each change."""

    @abstractmethod
    def look(self, *, thorough: bool) -> dict[str, Presence]:
        """What is known now, by session. One that was alive and is now left out has ended.

        It is called five times a second. What can wait for a second is checked only if `thorough` is set.
        """
