"""The server's side of the indexer: it starts the process, restarts it when it ends, and exchanges messages with it.

The indexer has a process of its own because each SQLite query releases the GIL, and regaining it from a thread that is
rendering takes 5 ms.
"""

import itertools
import logging
import os
import pickle
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from viewer.errors import InputError
from viewer.events.hub import EventHub
from viewer.events.update import Update
from viewer.hits.reload import LoadedRules
from viewer.indexer.messages import EXIT_DAMAGED, HEARTBEAT_S, IndexerState, Options, Reply, Request
from viewer.model.machines import Contact
from viewer.model.status import HookReport, Presence
from viewer.store.index import Index

RETRY_S = 2.0
STOP_WAIT_S = 0.5
# An indexer that sends nothing for this long is reported. It is not killed, as it may only be waiting for a slow disk.
SILENCE_S = 5 * HEARTBEAT_S
# With -P it imports from where we do, and never from the working directory on its own account.
_COMMAND = [sys.executable, "-P", "-c", "from viewer.indexer.process import main; main()"]
_RESTARTING = "The viewer's indexer is being restarted. Try again in a moment."
_SILENT = "The viewer's indexer is not answering, so new lines may not be shown."

log = logging.getLogger(__name__)


class Indexer:
    """Any thread may use it."""

    def __init__(self, options: Options, index: Index, events: EventHub, rules: LoadedRules) -> None:
        self.state = IndexerState()
        self._options, self.index, self._events, self._rules = options, index, events, rules
        self._process: subprocess.Popen[bytes] | None = None
        # Writing to the pipe can block, which the event loop must not.
        self._writer = ThreadPoolExecutor(1, "indexer-requests")
        self._numbers, self._replies = itertools.count(), dict[int, Future[InputError | None]]()
        # The latest report on each other machine, for a process that starts later.
        self._machines: dict[str, Request] = {}
        self._damaged, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="indexer", daemon=True)
        self._heard_at, self._state_lock = time.monotonic(), threading.RLock()
        self._thread.start()
        threading.Thread(target=self._watch_for_silence, name="indexer-watchdog", daemon=True).start()

    def close(self) -> None:
        self._stopped.set()
        self._writer.submit(self._end_input)
        self._thread.join(STOP_WAIT_S)
        self._kill()

    def rules_changed(self) -> None:
        self._tell("use_rules", rules=self._rules.loader)
        self._events.notify_all()

    def viewed_changed(self) -> None:
        self._tell("set_viewed", sessions=self._events.viewed())

    def report_status(self, session: str, report: HookReport | None) -> None:
        """A restarted indexer goes by other evidence until the session's next hook event."""
        self._tell("report_status", session=session, report=report)

    def want(self, session: str) -> None:
        """Have this session's log read next."""
        self._tell("want", session=session)

    def look_at(self, path: str) -> None:
        """Say that a file has changed, which is quicker than waiting for a poll."""
        self._tell("look_at", paths=[path])

    def set_machine(self, name: str, contact: Contact, present: dict[str, Presence]) -> None:
        """Pass on what is known of another machine and its processes."""
        self._machines[name] = Request(None, "set_machine", {"machine": name, "contact": contact, "present": present})
        self._send_machine(name)

    def look_for(self, words: tuple[bytes, ...]) -> int | None:
        """Have the unread logs that may hold these words read first. Once they are, returns the last `doc` of them."""
        self._tell("look_for", words=words)
        return self.state.looked_for.get(words)

    def is_behind(self, session: str) -> bool:
        """Whether the log of a session that is being viewed may hold lines that the index does not have yet."""
        (total, done, begun), up_to_date = self.state.progress, self.state.up_to_date
        return not begun or (done < total and session not in up_to_date)

    def report_damage(self) -> None:
        """Have the index rebuilt."""
        self._damaged.set()
        self._kill()

    def keep(self, session: str) -> None:
        self._ask("keep", session=session)

    def unkeep(self, session: str, *, even_last: bool) -> None:
        self._ask("unkeep", session=session, even_last=even_last)

    def sync_user_data(self) -> None:
        """Wait until the index has the user data that is stored now. A restarted indexer copies it by itself."""
        with suppress(InputError):
            self._ask("sync_user_data")

    def _send_machine(self, name: str) -> None:
        if not self._stopped.is_set():
            self._writer.submit(lambda: self._write(self._machines[name]))

    def _tell(self, method: str, **arguments: object) -> None:
        if not self._stopped.is_set():
            self._writer.submit(self._write, Request(None, method, arguments))

    def _ask(self, method: str, **arguments: object) -> None:
        """Wait until the process has done it. Raises `InputError` if it refuses, ends or stops answering."""
        number = next(self._numbers)
        reply = self._replies[number] = Future()
        self._writer.submit(self._write_request, number, Request(number, method, arguments))
        if error := reply.result():
            raise error

    def _write_request(self, number: int, request: Request) -> None:
        if not self._write(request):
            self._answer(Reply(number, InputError(_RESTARTING)))

    def _write(self, message: object) -> bool:
        """On the writer's thread. Returns whether there was a process to take it."""
        with suppress(OSError, ValueError):
            if self._process and (pipe := self._process.stdin):
                pipe.write(pickle.dumps(message))
                pipe.flush()
                return True
        return False

    def _start(self) -> "subprocess.Popen[bytes]":
        """On the writer's thread, so that no request comes before the first message."""
        env, pipe = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, subprocess.PIPE
        # In a process group of its own it gets no Ctrl-C from the terminal. It ends when its input does.
        self._process = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, env=env, process_group=0)
        self._write((self._options, self.index.inodes, self._rules.loader))
        self.viewed_changed()
        for name in list(self._machines):
            self._send_machine(name)
        return self._process

    def _end_input(self) -> None:
        with suppress(OSError):
            if self._process and self._process.stdin:
                self._process.stdin.close()

    def _kill(self) -> None:
        if self._process:
            self._process.kill()

    def _supervise(self) -> None:
        while not self._stopped.is_set():
            try:
                if self._damaged.is_set():
                    log.warning("The index is damaged and will be rebuilt from the logs.")
                    self._set_state(IndexerState())
                    self.index.rebuild()
                    self._damaged.clear()
                status = self._run_process()
                cause = f"The viewer's indexer ended unexpectedly (status {status})"
                if status == EXIT_DAMAGED:
                    self._damaged.set()
                if self._damaged.is_set() or self._stopped.is_set():
                    continue
            except (OSError, sqlite3.Error, InputError) as error:
                cause = f"The viewer's indexer cannot start ({error})"
            except Exception as error:
                log.exception("A message from the indexer could not be handled")
                cause = f"The viewer failed ({error!r})"
            trouble = f"{cause}, so new lines are not shown. Trying again."
            if trouble != self.state.trouble:
                log.warning("%s", trouble)
            self._set_state(self.state._replace(trouble=trouble))
            self._stopped.wait(RETRY_S)

    def _run_process(self) -> int:
        """Start the process and pass its messages on until it ends. Returns its exit status."""
        process = self._writer.submit(self._start).result()
        self._heard_at = time.monotonic()
        if self._damaged.is_set():
            process.kill()
        # Leaving the block waits for the process, which ends when its input does.
        with process:
            try:
                with suppress(EOFError, pickle.UnpicklingError):
                    while process.stdout:
                        self._receive(pickle.load(process.stdout))
            finally:
                self._end_input()
                self._refuse_all(_RESTARTING)
        return process.returncode

    def _watch_for_silence(self) -> None:
        while not self._stopped.wait(HEARTBEAT_S):
            with self._state_lock:
                if time.monotonic() - self._heard_at > SILENCE_S:
                    self._refuse_all(_SILENT)
                    if self.state.trouble is None:
                        log.warning("%s", _SILENT)
                        self._set_state(self.state._replace(trouble=_SILENT))

    def _receive(self, message: Update | IndexerState | Reply) -> None:
        self._heard_at = time.monotonic()
        if isinstance(message, Update):
            self._events.publish(message)
        elif isinstance(message, IndexerState):
            self._set_state(message)
        else:
            self._answer(message)

    def _answer(self, message: Reply) -> None:
        if reply := self._replies.pop(message.number, None):
            reply.set_result(message.error)

    def _refuse_all(self, reason: str) -> None:
        for number in list(self._replies):
            self._answer(Reply(number, InputError(reason)))

    def _set_state(self, state: IndexerState) -> None:
        with self._state_lock:
            old, self.state = self.state, state
        if state == old:
            return
        # Every page shows these. The rest is shown only by lists of sessions, which any update refreshes.
        on_every_page = (old.trouble, old.user_data_error) != (state.trouble, state.user_data_error)
        self._events.publish(Update(everything=on_every_page))
