"""Which names of variables, keys and options hold a secret."""

import re
from functools import lru_cache
from typing import Literal

# A password may be any text. A token looks random. A key with nothing else in its name is often a key of a table.
Holds = Literal["password", "token", "key"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Words that are joined to "pass", as in `DBPASS`. Others make ordinary words, such as "bypass".
PASS_KINDS = ("store", "key", "require", "db", "admin", "root", "user", "smtp", "mail", "ftp")
_PASSWORD_ENDINGS = ("password", "passwd", "passphrase", "passcode", "secret", *(f"{kind}pass" for kind in PASS_KINDS))
_TOKEN_ENDINGS = ("token", "apikey", "secretkey", "accesskey", "privatekey", "credential", "credentials")
KEY_KINDS = (
    *("api", "access", "secret", "private", "auth", "signing", "encryption", "master", "license", "licence"),
    *("account", "app", "client", "admin", "service", "role", "subscription", "consumer", "deploy", "shared", "x"),
)
# After the telling word, one of these means that the value is about the secret: `token_count`, `PASSWORD_FILE`.
_ABOUT = frozenset(
    """
    age algorithm arn at attempts budget bytes cache cmd command cost count dir enabled endpoint env error estimate
    expiration expires expiry field file filename format hash header hint id ids in index input label len length
    lifetime limit list location max message method min mode name names param path pattern placeholder policy prefix
    prompt provider rate re ref regex required reset scope seconds size source status stdin store strength suffix
    text threshold timeout title ttl type uri url usage used user username var version
    """.split()  # noqa: SIM905
)
# Before it, one of these means that the value is no secret: `has_password`, `PUBLIC_KEY`, `next_page_token`.
_NO_SECRET = frozenset(
    """
    allow ask bos cancel cancellation continuation enable eos first foreign has hashed idempotency is max min no num
    pad page partition per publishable require second show single skip sort unk use with
    """.split()  # noqa: SIM905
)
_TABLE_KEYS = ("public", "pub", "primary", "cache", "storage", "row", "object", "group", "config", "context", "gpg")


@lru_cache(maxsize=4096)
def holds(name: str) -> Holds | None:
    words = words_of(name.rpartition(":")[2])
    for index in reversed(range(len(words))):
        word, before = words[index], words[index - 1] if index else ""
        if word in _ABOUT or (before in _NO_SECRET and index == len(words) - 1):
            return None
        if word.endswith(_PASSWORD_ENDINGS) or word == "pwd" or (word in ("pass", "pw") and before):
            return "password"
        if word.endswith(_TOKEN_ENDINGS) or (word == "key" and before in KEY_KINDS):
            return "token"
        if word in ("key", "salt", "auth", "pass", "pat") and before not in _TABLE_KEYS and index == len(words) - 1:
            return "password" if before == "secret" else "key"
    return None


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
