"""PostgreSQL as a transport of the stream of changes. Import it only when a database is named: psycopg is optional."""

from viewer.errors import InputError

try:
    import psycopg  # noqa: F401
except ImportError as error:
    raise InputError(
        "--database needs the extra `postgres`: install 'session-viewer[postgres]' in place of 'session-viewer'"
    ) from error
