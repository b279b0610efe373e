"""Where a database is, and connecting to it. No text that leaves this module holds a password."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from viewer.errors import InputError
from viewer.model.ids import digest
from viewer.remote.postgres.schema import Connection, prepare

# The URL can override each. With them, a network that has gone is noticed within half a minute.
_DEFAULTS: dict[str, str | int] = {
    "fallback_application_name": "session-viewer",
    "client_encoding": "utf8",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_SESSION = """
    SET search_path = session_viewer;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '60s';
    SET jit = off;
"""
_MALFORMED = (
    "--database: expected a URL such as postgresql://USER@HOST/NAME. "
    "In a password, write @ as %40, / as %2F and % as %25, or put it in ~/.pgpass"
)

# When a connection is lost, psycopg also warns of each thing that it then cannot clean up.
logging.getLogger("psycopg").setLevel(logging.ERROR)


class DatabaseFailure(InputError):
    def __init__(self, label: str, cause: str) -> None:
        super().__init__(f"the database {label} cannot be used: {cause}")
        self.cause = cause


class Address:
    def __init__(self, url: str) -> None:
        """Takes a URL or libpq's `key=value` form. Raises `InputError`."""
        try:
            parts = self._parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        except (psycopg.Error, UnicodeError):
            raise InputError(_MALFORMED) from None
        host, port, name, service = (parts.get(key, "") for key in ("host", "port", "dbname", "service"))
        # An unescaped @ or / ends a password early, and the rest of it would be shown as one of these.
        if "@" in host + name or not re.fullmatch(r"[0-9,]*", port):
            raise InputError(_MALFORMED)
        self.label = f"{name or service or '(default)'}{f' on {host}' if host else ''}"
        # The name of its folder in `mirrors/`. Roles may see different machines, so each has its own.
        self.group = f"database-{digest(host, port, name, service, parts.get('user', ''))}"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """With the schema up to date. Any error of the database, also within the block, becomes `DatabaseFailure`."""
        try:
            with closing(psycopg.connect(make_conninfo("", **_DEFAULTS | self._parts), autocommit=True)) as db:
                db.execute(_SESSION)
                try:
                    prepare(db)
                except InputError as error:
                    raise DatabaseFailure(self.label, str(error)) from None
                yield db
        except psycopg.Error as error:
            raise DatabaseFailure(self.label, _cause_of(error)) from None


def _cause_of(error: psycopg.Error) -> str:
    """libpq names the host, the port and the role, but never the password."""
    line = (error.diag.message_primary or str(error)).strip().partition("\n")[0]
    cause = re.sub(r"^connection (is bad|failed): (connection to server .* failed: )?(FATAL: +)?", "", line)
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return f"{cause}; its owner must add this role to the senders or the viewers"
    if "no password supplied" in cause:
        return "it asks for a password; put one in ~/.pgpass or $PGPASSWORD"
    return cause
