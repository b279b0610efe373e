"""Follows the machines of `--remote`: runs each one's command, applies what it sends, and reconnects."""

import logging
import sqlite3
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from viewer.config import Settings
from viewer.follow.mirrors import MirrorFolder
from viewer.follow.tail import cause_of
from viewer.hooks.messages import Handler
from viewer.model.machines import Remote
from viewer.remote.command import Command
from viewer.remote.failures import Failure, failure_of_exit, failure_to_start, no_greeting, other_version
from viewer.remote.frames import read_message
from viewer.remote.hook_answering import HookAnswering
from viewer.remote.machines import CLOCK_TOLERANCE_S, Machines
from viewer.remote.messages import PROTOCOL, BadMessage, Change, Status
from viewer.remote.mirror import Mirror, OutOfStep
from viewer.remote.pipe_protocol import (
    ANY_GREETING,
    SILENCE_S,
    TO_VIEWER,
    HookAsked,
    HookGone,
    HookState,
    Pong,
    in_parts,
)

# How long a machine may take to answer for the first time.
START_S = 30.0
# The pause before the next attempt doubles from the first value to the second. The third is for a lasting failure.
RETRY_S, LONGEST_RETRY_S, LASTING_RETRY_S = 0.25, 10.0, 60.0
# What a login script may print before the greeting.
_NOISE_LINES, _NOISE_LINE_BYTES = 200, 1_000

log = logging.getLogger(__name__)


class Connections:
    def __init__(self, settings: Settings, machines: Machines, hooks: Handler) -> None:
        self._stopped, remotes = threading.Event(), settings.remotes
        self._all = [_Connection(remote, settings.state_dir, machines, hooks, self._stopped) for remote in remotes]
        for connection in self._all:
            threading.Thread(target=connection.run, name="remote", daemon=True).start()
        if remotes:
            threading.Thread(target=self._watch, name="remote-watchdog", daemon=True).start()

    def close(self) -> None:
        self._stopped.set()
        for connection in self._all:
            connection.kill()

    def _watch(self) -> None:
        while not self._stopped.wait(1):
            for connection in self._all:
                connection.kill_if_silent()


class _Connection:
    def __init__(
        self, remote: Remote, state_dir: Path, machines: Machines, hooks: Handler, stopped: threading.Event
    ) -> None:
        self._remote, self._machines, self._hooks, self._stopped = remote, machines, hooks, stopped
        self._folder = MirrorFolder.of_remote(state_dir, remote.name)
        # Its modification time is when the machine was last heard from.
        self._seen = Path(self._folder.path, "seen")
        self._command: Command | None = None
        self._has_answered = self._timed_out = False
        self._pause_s = RETRY_S
        last_seen = None
        with suppress(OSError):
            last_seen = datetime.fromtimestamp(self._seen.stat().st_mtime, UTC)
        machines.add(remote.name, last_seen)

    def run(self) -> None:
        while not self._stopped.is_set():
            try:
                with closing(Mirror(self._folder)) as mirror:
                    failure = self._connect(mirror)
            except (OSError, sqlite3.Error) as error:
                failure = Failure(f"Its logs cannot be copied to {self._folder.path}: {cause_of(error)}.")
            except Exception as error:
                log.exception("Following %s failed", self._remote.name)
                failure = Failure(f"The viewer failed while following it ({type(error).__name__}).", lasting=True)
            if not self._stopped.is_set():
                self._machines.lost(self._remote.name, failure.problem, failure.advice)
            self._stopped.wait(LASTING_RETRY_S if failure.lasting else self._pause_s)
            self._pause_s = min(LONGEST_RETRY_S, 2 * self._pause_s)

    def kill(self) -> None:
        if command := self._command:
            command.kill()

    def kill_if_silent(self) -> None:
        if (command := self._command) and command.silent_s > (SILENCE_S if self._has_answered else START_S):
            self._timed_out = True
            command.kill()

    def _connect(self, mirror: Mirror) -> Failure:
        self._has_answered = self._timed_out = False
        try:
            command = self._command = Command(self._remote.command)
        except OSError as error:
            return failure_to_start(self._remote, error)
        try:
            failure = self._check_greeting(command) or self._follow(command, mirror)
        finally:
            self._command, (status, errors) = None, command.end()
        if self._timed_out:
            return Failure("It stopped answering.") if self._has_answered else no_greeting(self._remote)
        return failure or failure_of_exit(self._remote, status, errors)

    def _check_greeting(self, command: Command) -> Failure | None:
        for _ in range(_NOISE_LINES):
            if not (line := command.output.readline(_NOISE_LINE_BYTES)):
                return None
            if greeting := ANY_GREETING.search(line):
                protocol = int(greeting["protocol"])
                return None if protocol == PROTOCOL else other_version(greeting["version"].decode(), protocol)
        return no_greeting(self._remote)

    def _follow(self, command: Command, mirror: Mirror) -> Failure | None:
        """Returns None at the end of the command's output."""
        name = self._remote.name
        hooks = HookAnswering(self._folder, self._hooks, command.send, partial(self._machines.refused, name))
        command.start_talking()
        try:
            while (message := read_message(command.output, TO_VIEWER)) and not self._stopped.is_set():
                if isinstance(message, Pong):
                    self._take_pong(command, mirror, message)
                elif isinstance(message, HookAsked):
                    hooks.ask(message)
                elif isinstance(message, HookGone):
                    hooks.end(message.number)
                elif isinstance(message, HookState):
                    self._machines.set_hooks_trouble(name, message.trouble)
                else:
                    self._apply(mirror, message)
        except BadMessage as error:
            self._machines.refused(name, str(error))
            return Failure("The viewer closed the connection, because of what it sent.")
        except OutOfStep as error:
            return Failure(f"It sent {error}, so the viewer closed the connection.")
        finally:
            hooks.close()
            self._machines.set_hooks_trouble(name, "")
        return None

    def _take_pong(self, command: Command, mirror: Mirror, pong: Pong) -> None:
        round_trip_s = max(0, time.monotonic_ns() - pong.sent_ns) / 1e9
        # One that waited behind old logs says little about the clock.
        if round_trip_s < CLOCK_TOLERANCE_S or not self._has_answered:
            self._machines.set_clock(mirror, pong.time_ns / 1e9 - time.time())
        if not self._has_answered:
            self._has_answered = True
            for part in in_parts(mirror.inventory()):
                command.send(part)
        self._seen.touch()
        self._machines.heard(self._remote.name, datetime.now(UTC))

    def _apply(self, mirror: Mirror, change: Change) -> None:
        try:
            self._machines.apply(mirror, change)
        except BadMessage as error:
            # One file that cannot be stored must not hold back the others.
            self._machines.refused(self._remote.name, str(error))
        if isinstance(change, Status) and not change.behind:
            self._pause_s = RETRY_S
