"""Worker processes, for catching up on all cores. Each runs `viewer.indexer.worker`, and is minded by a thread."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

# With more, they would only wait for the one thread that writes.
MOST_WORKERS = 8
# Whatever a live session needs comes first.
NICENESS = 10


class WorkerLost(Exception):
    pass


class WorkerPool:
    """`multiprocessing` would leave a process of its own running for good, and workers behind after `kill -9`."""

    def __init__(self, *, urgent: bool = False) -> None:
        """An `urgent` crew is one worker, which does not give way to other processes, and tries no task twice."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.size, self._urgent = 1 if urgent else min(cores or 1, MOST_WORKERS), urgent
        self._threads, self._own = ThreadPoolExecutor(self.size, "crew"), threading.local()
        self._workers: list[subprocess.Popen[bytes]] = []
        self._lock, self._dismissed = threading.Lock(), False

    def submit(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        return self._threads.submit(self._call, function, arguments)

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            for worker in self._workers:
                worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            with suppress(OSError), worker:
                pass

    def _call(self, function: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
        # The system may have killed a worker for another program's sake, so a second one gets a try.
        for _ in range(1 if self._urgent else 2):
            worker, self._own.worker = getattr(self._own, "worker", None), None
            try:
                worker = worker or self._hire()
                pickle.dump((function, arguments), worker.stdin)
                worker.stdin.flush()
                result, error = pickle.load(worker.stdout)
            except Exception:
                # Half of a message may be left in its pipes.
                if worker:
                    worker.kill()
                continue
            self._own.worker = worker
            if error:
                raise error
            return result
        raise WorkerLost("a worker process was lost")

    def _hire(self) -> Any:
        with self._lock:
            if self._dismissed:
                raise WorkerLost("a worker process was lost")
            # It imports from where we do, and never from the working directory on its own account.
            command, pipe = [sys.executable, "-P", "-m", "viewer.indexer.worker"], subprocess.PIPE
            command.append(str(0 if self._urgent else NICENESS))
            env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            self._workers.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env))
            return self._workers[-1]
