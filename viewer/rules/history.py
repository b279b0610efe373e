"""A session's rolling history of tool calls."""

from collections import deque
from collections.abc import Iterable, Iterator

from viewer.limits import HISTORY_CALLS
from viewer.model.calls import Call


class ToolHistory:
    """The last `size` calls, refused ones too, oldest first."""

    def __init__(self, size: int = HISTORY_CALLS, calls: Iterable[Call] = ()) -> None:
        if size < 1:
            raise ValueError("a tool history holds at least one call")
        self._calls = deque(calls, maxlen=size)

    def __iter__(self) -> Iterator[Call]:
        return iter(self._calls)

    def __len__(self) -> int:
        return len(self._calls)

    def add(self, call: Call) -> Call | None:
        """Append a call. Returns the oldest call if it was evicted."""
        evicted = self._calls[0] if len(self._calls) == self._calls.maxlen else None
        self._calls.append(call)
        return evicted

    def search(
        self,
        tool: str | None = None,
        within_seconds: float | None = None,
        verdict: str | None = None,
        now: float | None = None,
    ) -> list[Call]:
        """Age is measured back from `now` in the log's time: by default, from the newest call."""
        if now is None:
            now = self._calls[-1].at if self._calls else 0
        return [
            call
            for call in self._calls
            if (not tool or call.tool == tool)
            and (not verdict or call.verdict == verdict.lower())
            and (within_seconds is None or (call.timed and 0 <= seconds_between(call.at, now) <= within_seconds))
        ]

    def clear(self) -> None:
        self._calls.clear()


def seconds_between(earlier: float, later: float) -> float:
    """Rounded to microseconds, so that floating-point error cannot exclude a call on the edge of a time window."""
    return round(later - earlier, 6)
