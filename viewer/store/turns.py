"""Which sessions end in something that the agent did and the user has not read."""

from typing import NamedTuple

from viewer.store.table import Table
from viewer.store.user_data import ReadMark

# A session's last reply, call, prompt or command. Notes and durations may follow it.
_LAST_STEP = """
    SELECT doc FROM blocks WHERE session = sessions.id
    AND (type IN ('assistant', 'tool_call', 'question') OR instr(facets, ' causes ')) ORDER BY ord DESC LIMIT 1
"""


class LastStep(NamedTuple):
    session: str
    order: int


class Turns(Table):
    def set_read(self, marks: list[ReadMark], watched_since: float) -> None:
        self._db.execute("DELETE FROM read_marks")
        self._db.executemany("INSERT INTO read_marks VALUES (?, ?)", marks)
        self._db.execute("UPDATE watching SET since = ?", [watched_since])

    def watched_since(self) -> float:
        """When a viewer first watched these logs."""
        return float(self._value("SELECT since FROM watching"))

    def unread(self, since: float, limit: int = -1, session: str | None = None) -> list[LastStep]:
        """Of the top-level sessions, or of one: the last step if it is the agent's and has no mark. Latest first."""
        rows = self._db.execute(
            f"SELECT sessions.id, step.ord FROM sessions {'' if session else 'INDEXED BY sessions_at_top'}"
            f" CROSS JOIN blocks step ON step.doc = ({_LAST_STEP})"
            f" WHERE parent IS NULL AND updated > :since {'AND sessions.id = :session' if session else ''}"
            " AND step.own AND NOT instr(step.facets, ' causes ') AND coalesce(step.at - clock_ahead, updated) > :since"
            " AND NOT EXISTS (SELECT 1 FROM read_marks WHERE session = sessions.id AND block = step.id)"
            " ORDER BY updated DESC LIMIT :limit",
            {"since": since, "session": session, "limit": limit},
        )
        return [LastStep(*row) for row in rows]
