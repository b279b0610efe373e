"""Stores one machine's changes. Each call is one transaction, so the tables always agree with each other."""

import socket
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple
from uuid import UUID

import psycopg

from viewer.errors import InputError
from viewer.remote.inventory import Held, Inventory
from viewer.remote.messages import Append, Change, Delete, Rows, Snapshot, Status, encode, plain_path
from viewer.remote.postgres.schema import CHANNEL, Connection, position_of
from viewer.remote.selection import is_scratchpad_file

State = Literal["running", "stopped", "finished"]

_REGISTER = "INSERT INTO machines (name, sender, host) VALUES (%(name)s, %(sender)s, %(host)s) ON CONFLICT DO NOTHING"
_OWN = "lower(name) = lower(%(name)s) AND owner = current_user"
_CLAIM = f"""
    UPDATE machines SET sender = %(sender)s, host = %(host)s, status = NULL, status_number = 0
    WHERE {_OWN} AND (%(takes_over)s OR sender = %(sender)s) RETURNING id, head
"""
# It also locks the machine's row, which keeps out a sender that is taking over, and `database prune`.
_ADVANCE = """
    UPDATE machines SET head = %(head)s, state = %(state)s, seen = now(),
        clock_ahead = %(now)s - extract(epoch FROM statement_timestamp())
    WHERE id = %(machine)s AND sender = %(sender)s RETURNING 1
"""
_SAVE_FILE = """
    INSERT INTO files (machine, id, head, path, identity, generation, size, checksum, stamp, modified)
    VALUES (
        %(machine)s, %(file)s, %(number)s, %(path)s, %(identity)s, %(generation)s, %(size)s, %(checksum)s, %(stamp)s,
        now() - make_interval(secs => %(age)s)
    )
    ON CONFLICT (machine, id) DO UPDATE SET (head, identity, generation, size, checksum, stamp, modified) = (
        excluded.head, excluded.identity, excluded.generation, excluded.size, excluded.checksum, excluded.stamp,
        excluded.modified
    )
"""
_ADD_CHANGE = """
    INSERT INTO changes (machine, file, number, generation, position, message)
    VALUES (%(machine)s, %(file)s, %(number)s, %(generation)s, %(position)s, %(message)s)
"""
_OF_FILE = "machine = %(machine)s AND file = %(file)s"
_SAVE_GROUP = """
    INSERT INTO row_groups VALUES (%(machine)s, %(file)s, %(table)s, %(group)s, %(checksum)s)
    ON CONFLICT (machine, file, name, number) DO UPDATE SET checksum = excluded.checksum
"""
_REMOVE_FILES = """
    WITH removed AS (DELETE FROM files WHERE machine = %(machine)s AND {} RETURNING 1)
    UPDATE machines SET removals = removals + 1 WHERE id = %(machine)s AND EXISTS (SELECT FROM removed)
"""
# A log that was moved is marked as deleted at its old path. Keeping that copy would show its session twice.
_REMOVE_MOVED = _REMOVE_FILES.format("""
    deleted AND identity = (SELECT identity FROM files WHERE machine = %(machine)s AND id = %(file)s) AND EXISTS (
        SELECT FROM files AS other
        WHERE other.machine = %(machine)s AND other.identity = files.identity AND NOT other.deleted
    )
""")


class Outgoing(NamedTuple):
    change: Change
    # For `files.identity`.
    identity: str | None = None


class _File(NamedTuple):
    id: int
    generation: int
    # Whether this generation has been sent to its end at least once.
    is_complete: bool


class Writer:
    """After an error of the database, make a new one."""

    def __init__(self, db: Connection, name: str, sender: UUID, *, takes_over: bool) -> None:
        """With `takes_over`, an earlier sender of this name is stopped. Raises `InputError` if the name is taken."""
        self._db, self._sender = db, sender
        claim = {"name": name, "sender": sender, "host": socket.gethostname(), "takes_over": takes_over}
        db.execute(_REGISTER, claim)
        if (claimed := db.execute(_CLAIM, claim).fetchone()) is None:
            is_own = db.execute(f"SELECT FROM machines WHERE {_OWN}", claim).rowcount
            by = "another `send` is now using" if is_own else "another role has"
            raise InputError(f"{by} the machine name {name}; choose another with --machine")
        self._machine, self._head = claimed
        self._files: dict[str, _File] = {}
        # The paths of retained files.
        self._deleted: set[str] = set()
        self.inventory = self._load()

    def write(self, batch: Sequence[Outgoing] = (), state: State = "running") -> None:
        """With no changes, it is a sign of life."""
        db, first = self._db, self._head + 1
        self._head += len(batch)
        with db.pipeline(), db.transaction():
            if not self._run(_ADVANCE, head=self._head, state=state, now=time.time()).fetchone():
                raise psycopg.OperationalError("this machine was pruned, or another `send` took its name")
            for number, outgoing in enumerate(batch, first):
                self._store(outgoing, number)
            if batch or state != "running":
                db.execute("SELECT pg_notify(%s, %s)", [CHANNEL, str(self._machine)])

    def _load(self) -> Inventory:
        inventory, by_id = Inventory(), {}
        query = "SELECT id, path, generation, size, checksum, stamp FROM files WHERE machine = %(machine)s"
        for file, path, generation, size, checksum, stamp in self._run(query + " AND NOT deleted"):
            inventory[path] = by_id[file] = Held(generation=generation, size=size, checksum=checksum, stamp=stamp)
            self._files[path] = _File(file, generation, bool(stamp))
        query = "SELECT file, name, number, checksum FROM row_groups WHERE machine = %(machine)s"
        for file, table, group, checksum in self._run(query):
            by_id[file].groups.setdefault(table, {})[group] = checksum
        self._deleted = {row[0] for row in self._run("SELECT path FROM files WHERE machine = %(machine)s AND deleted")}
        return inventory

    def _store(self, outgoing: Outgoing, number: int) -> None:
        change = outgoing.change
        if isinstance(change, Status):
            query = "UPDATE machines SET status = %(status)s, status_number = %(number)s WHERE id = %(machine)s"
            self._run(query, status=encode(change), number=number)
        elif isinstance(change, Delete):
            self._delete(change.path, number)
        else:
            self._add(change, number, outgoing.identity)

    def _delete(self, path: str, number: int) -> None:
        file = self._files.pop(path).id
        # Unlike a log, a scratchpad is shown as it is now.
        if is_scratchpad_file(plain_path(path)):
            self._run(_REMOVE_FILES.format("id = %(file)s"), file=file)
            return
        self._deleted.add(path)
        query = "UPDATE files SET deleted = true, head = %(number)s WHERE machine = %(machine)s AND id = %(file)s"
        self._run(query, file=file, number=number)
        self._run(f"DELETE FROM row_groups WHERE {_OF_FILE}", file=file)
        self._run(_REMOVE_MOVED, file=file)

    def _add(self, change: Append | Rows | Snapshot, number: int, identity: str | None) -> None:
        if change.path in self._deleted:
            self._deleted.remove(change.path)
            self._run(_REMOVE_FILES.format("deleted AND path = %(path)s"), path=change.path)
        file = self._files.get(change.path, _File(number, change.generation, False))
        if file.generation != change.generation:
            file = _File(file.id, change.generation, False)
            self._run(f"DELETE FROM row_groups WHERE {_OF_FILE}", file=file.id)
        held, age = Held(generation=change.generation), 0.0
        if not isinstance(change, Rows):
            held.stamp, age = change.stamp, max(0, time.time_ns() - change.modified_ns) / 1e9
        if isinstance(change, Append):
            held.size, held.checksum = change.offset + len(change.data), change.checksum
        keys = {"file": file.id, "number": number, "generation": change.generation}
        self._run(_SAVE_FILE, **keys | held.model_dump(), path=change.path, identity=identity, age=age)
        position = None if isinstance(change, Rows) else position_of(held)
        self._run(_ADD_CHANGE, **keys, position=position, message=encode(change))
        if isinstance(change, Rows):
            remove = f"DELETE FROM row_groups WHERE {_OF_FILE} AND name = %(table)s AND number = %(group)s"
            group = {"table": change.table, "group": change.group, "checksum": change.checksum}
            self._run(_SAVE_GROUP if change.present else remove, file=file.id, **group)
        if held.stamp and not file.is_complete:
            self._run(f"DELETE FROM changes WHERE {_OF_FILE} AND generation <> %(generation)s", **keys)
            self._run(_REMOVE_MOVED, file=file.id)
        self._files[change.path] = file._replace(is_complete=file.is_complete or bool(held.stamp))

    def _run(self, query: str, **values: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        return self._db.execute(query, {"machine": self._machine, "sender": self._sender} | values)
