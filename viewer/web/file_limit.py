"""The limit on open files. Each stream uses one, and a process usually starts with 1,024, or 256 on macOS."""

import sys
from contextlib import suppress

from viewer.limits import STREAMS

# Files set aside for logs, the index, workers and plain requests.
RESERVE = 256
WANTED = 4 * STREAMS

if sys.platform == "win32":

    def raise_file_limit() -> None:
        pass

    def max_streams() -> int:
        return STREAMS

else:
    import resource

    def raise_file_limit() -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if _bounded(soft) < WANTED:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (_bounded(hard), hard))

    def max_streams() -> int:
        files = _bounded(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        return min(STREAMS, max(files - RESERVE, files // 2))

    def _bounded(limit: int) -> int:
        return WANTED if limit == resource.RLIM_INFINITY else min(limit, WANTED)
