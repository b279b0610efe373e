"""What a source's file times say about the times in its records, which come from a clock that may be wrong."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from viewer.follow.files import Stamp
from viewer.model.sessions import Session

# Some file systems keep times only to this precision.
_PRECISION = timedelta(seconds=2)


class FileTimes(NamedTuple):
    # Tools that copy or unpack a file can set this to anything.
    modified: datetime
    # The last change of any kind. Nothing in the files was written later.
    changed: datetime

    @classmethod
    def of(cls, stamps: Iterable[Stamp]) -> Self:
        latest_ns = time.time_ns() + _PRECISION.seconds * 10**9
        # The change time counts for a file that claims to have been modified in the future.
        times = [
            (one.modified_ns if one.modified_ns <= latest_ns else one.changed_ns, one.changed_ns) for one in stamps
        ]
        # On Windows `changed_ns` is the time of creation, so it can be the earlier of the two.
        return cls(from_ns(max(modified for modified, _ in times)), from_ns(max(map(max, times))))

    @property
    def horizon(self) -> datetime:
        """Times from this one on are certainly wrong. It is a day or more ahead, to allow for a wrong time zone.

        It moves only once a day, because a source is read again when the horizon passes a time that was left out.
        """
        return self.changed.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=2)

    def set_activity(self, session: Session) -> None:
        """Set a session's `started` and `updated` to the logged times, but no later than the last write."""
        first, last = (time and session.our_time(time) for time in (session.first_logged, session.last_logged))
        # A modification time from before the session began is not the time of its last write.
        written = session.written = self.changed if first and first > self.modified + _PRECISION else self.modified
        if session.ends_postdated or (last and last > written + _PRECISION):
            last = written
        session.started, session.updated = min(first or last, last) if last else None, last


def from_ns(nanoseconds: int) -> datetime:
    """Clamped, because a file's time can lie outside the range of `datetime`."""
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=min(max(0, nanoseconds // 1000), 2**36 * 10**6))
