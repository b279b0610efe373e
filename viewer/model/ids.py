"""Ids that stay the same when the index is rebuilt, and are safe in a URL and a CSS selector."""

import hashlib
import re

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SAFE = re.compile(r"[A-Za-z0-9_-]{1,80}")


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=8).hexdigest()


def session_id(scope: str, native: str, *, shared: bool = False) -> str:
    """Set `shared` if several sessions may have the same native id. Even a UUID is then hashed with `scope`."""
    return native.lower() if UUID.fullmatch(native) and not shared else f"s-{digest(scope, native)}"


def child_id(parent: str, native: str) -> str:
    return f"{parent}-{native if _SAFE.fullmatch(native) else digest(native)}"


def block_id(native: str) -> str:
    return f"b-{native}" if _SAFE.fullmatch(native) else f"h-{digest(native)}"
