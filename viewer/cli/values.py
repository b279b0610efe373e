"""Checks of single values, whether they come from a flag, a variable or the config file.

Each returns the value in the form that the program uses, or raises `ValueError` with a message for the user.
"""

import errno
import os
import re
from collections.abc import Callable, Sequence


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


def dollars(value: object) -> float:
    try:
        if 0 <= (amount := float(str(value).strip().removeprefix("$"))) <= 10**9:
            return amount
    except ValueError:
        pass
    raise ValueError(f"{value!r} is not an amount of dollars, such as 12.50")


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


def public_url(value: str) -> str:
    """In the form in which a browser gives its origin, followed by the path without a slash at the end."""
    if not (value := text(value).strip()):
        return ""
    form = r"(https?)://([\w.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?(/[^?#]*)?"
    if not (found := re.fullmatch(form, value, re.IGNORECASE)):
        raise ValueError("expected an address such as https://example.com/viewer, with no user, query or fragment")
    scheme, name, path = found[1].lower(), found[2].lower().encode("idna").decode(), (found[4] or "").rstrip("/")
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~-]+)*", path):
        raise ValueError("the names in its path may hold only letters, digits, dots, dashes, underscores and tildes")
    usual = 443 if scheme == "https" else 80
    port = whole_number(1, 65535)(found[3] or usual)
    return f"{scheme}://{name}{'' if port == usual else f':{port}'}{path}"


def address(value: str) -> str:
    """Apprise checks the rest when the viewer starts. The message does not repeat the value, which holds a secret."""
    if value and not re.fullmatch(r"[A-Za-z0-9]+://.*", text(value)):
        raise ValueError("an address must start with a scheme, as in ntfy://topic")
    return value


def remote(value: str) -> str:
    if value:
        # Imported here, since the commands that must start at once never get this far.
        from viewer.model.machines import Remote

        Remote.parse(value)
    return value


def machine(value: str) -> str:
    from viewer.model.machines import machine_name

    return machine_name(value)


def machine_patterns(value: object) -> tuple[str, ...]:
    """Takes a list, or words with commas between them."""
    given = value if isinstance(value, list | tuple) else str(value).split(",")
    patterns = tuple(filter(None, (str(one).strip() for one in given)))
    for pattern in patterns:
        if not re.fullmatch(r"[A-Za-z0-9_.*?-]+", pattern):
            raise ValueError(f"{pattern!r} is neither a machine's name nor a pattern such as 'ci-*'")
    return patterns


def one_of(choices: Sequence[str]) -> Callable[[object], str]:
    def check(value: object) -> str:
        if (word := str(value).strip().lower()) not in choices:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
        return word

    return check


def some_of(choices: Sequence[str]) -> Callable[[object], tuple[str, ...]]:
    """Takes a list, or words with commas between them."""

    def check(value: object) -> tuple[str, ...]:
        return tuple(map(one_of(choices), value if isinstance(value, list | tuple) else str(value).split(",")))

    return check
