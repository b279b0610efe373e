"""Checks of single values, whether they come from a flag, a variable or the config file.

Each returns the value in the form that the program uses, or raises `ValueError` with a message for the user.
"""

import errno
import os
import re
from collections.abc import Callable


def whole_number(least: int, most: int) -> Callable[[object], int]:
    def check(value: object) -> int:
        try:
            # Going through text refuses TOML's `true` and `1.5`, which int() would accept.
            if least <= (number := int(str(value))) <= most:
                return number
        except ValueError:
            pass
        raise ValueError(f"{value!r} is not a whole number from {least} to {most}")

    return check


def text(value: str) -> str:
    """Python passes on an argument's undecodable bytes as surrogates, which SQLite and JSON cannot hold."""
    try:
        return value.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise ValueError("the value is not valid UTF-8 text") from None


def path(value: str) -> str:
    """Expand `~`, and refuse a name that no file can have. The file need not exist."""
    if "\0" in value:
        raise ValueError("the path holds a null character")
    expanded = os.path.expanduser(value)
    first = expanded.replace(os.sep, "/").partition("/")[0]
    if first.startswith("~") and not os.path.lexists(first):
        raise ValueError(f"no home folder is known for {first}")
    try:
        os.lstat(expanded)
    except UnicodeError:
        raise ValueError("the locale cannot encode this path; use a UTF-8 locale") from None
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise ValueError("the path is too long") from None
    return expanded


def host(value: str) -> str:
    return text(value).strip("[]").lower()


def token(value: str) -> str:
    """The message does not repeat the value, which is a secret."""
    if not re.fullmatch(r"[!-~]+", value):
        raise ValueError("a token must be ASCII text with no spaces")
    return value
