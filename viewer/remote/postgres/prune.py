"""Removes old logs from the database. One that its machine still sends is never removed: it would be sent again."""

from typing import NamedTuple

from viewer.remote.postgres.schema import CHANNEL, SILENCE_S, Connection

# Row-level security lets a role lock only what it may change. The lock keeps the machine's sender waiting.
_LOCK = f"""
    SELECT seen < now() - make_interval(days => %(days)s)
        AND (state <> 'running' OR seen < now() - make_interval(secs => {SILENCE_S}))
    FROM machines WHERE id = %(machine)s FOR UPDATE
"""
_REMOVE = """
    DELETE FROM files WHERE machine = %(machine)s
    AND (%(is_gone)s OR (deleted AND modified < now() - make_interval(days => %(days)s)))
"""


class Pruned(NamedTuple):
    machine: str
    files: int
    # Whether the machine itself was removed, as it had not been heard from for that long.
    is_gone: bool


def prune(db: Connection, days: int, machine: str | None, *, dry_run: bool) -> list[Pruned]:
    """An entry for each machine that this role may change, or only for the named one."""
    found, query = [], "SELECT id, name FROM machines WHERE lower(name) = lower(coalesce(%s, name)) ORDER BY name"
    for key, name in db.execute(query, [machine]).fetchall():
        values = {"machine": key, "days": days}
        with db.transaction(force_rollback=dry_run):
            for (is_gone,) in db.execute(_LOCK, values).fetchall():
                found.append(Pruned(name, db.execute(_REMOVE, values | {"is_gone": is_gone}).rowcount, is_gone))
                if is_gone:
                    db.execute("DELETE FROM machines WHERE id = %(machine)s", values)
                elif found[-1].files:
                    db.execute("UPDATE machines SET removals = removals + 1 WHERE id = %(machine)s", values)
                    db.execute("SELECT pg_notify(%s, %s)", [CHANNEL, str(key)])
    return found
