"""The secret that deciding needs. An agent can reach this machine's ports and read its files, so it is in neither."""

import hashlib
import secrets
from contextlib import suppress

from viewer.errors import InputError
from viewer.store.hook_data import HookData


class Pairing:
    """The secret is the token if there is one. Otherwise it is this start's key, or an earlier key that was used."""

    def __init__(self, token: str | None, data: HookData) -> None:
        self.key = None if token else secrets.token_urlsafe(24)
        self._data, self._current = data, _hash(token or self.key or "")
        # Read only now, so that a hash which is added to the file later opens nothing in this viewer.
        self._stored: set[str] = set()
        with suppress(InputError):
            self._stored = set() if token else set(data.key_hashes())

    def accepts(self, given: str) -> bool:
        """A key's hash is stored when it is first used, so that the browser stays paired after a restart."""
        if (given_hash := _hash(given.strip())) in self._stored:
            return True
        if given_hash != self._current:
            return False
        with suppress(InputError):
            if self.key:
                self._data.add_key_hash(given_hash)
                self._stored.add(given_hash)
        return True


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
