"""An agent's JSON settings file, read so that writing it again loses nothing."""

import codecs
import json
import os
import re
import stat
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

from viewer.agents.records import Json
from viewer.errors import InputError
from viewer.hooks.files import write_atomically
from viewer.limits import SIDE_FILE_BYTES


class SettingsFile:
    def __init__(self, path: Path) -> None:
        """Raises `InputError`. A missing or blank file has no settings."""
        self.path, self.real_path = path, Path(os.path.realpath(path))
        self.data = self._read()
        self.settings = self._parse(self.data or b"")

    def encode(self, settings: Json) -> bytes:
        """With the indentation, line endings and byte order mark that the file has."""
        data = self.data or b""
        indent = re.search(rb'\n([ \t]+)"', data)
        text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
        # Half of a surrogate pair can be written only as an escape.
        encoded = text.encode(errors="backslashreplace").replace(b"\n", b"\r\n" if b"\r\n" in data else b"\n")
        return (codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b"") + encoded

    def replace(self, data: bytes | None) -> None:
        """Writes through a symbolic link, and keeps the file's permissions. None deletes the file."""
        self.check_writable()
        try:
            if data is None:
                self.real_path.unlink()
                return
            mode = 0o600 if self.data is None else stat.S_IMODE(self.real_path.stat().st_mode)
            self.real_path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.real_path, data, mode)
        except OSError as error:
            self.refuse(f"it cannot be written ({error.strerror})")

    def check_writable(self) -> None:
        if self._read() != self.data:
            self.refuse("another program changed it just now; try again")
        if self.data is not None and not self.real_path.stat().st_mode & stat.S_IWUSR:
            self.refuse("it is read-only")

    def refuse(self, cause: str) -> NoReturn:
        raise InputError(f"{self.path} is left as it is: {cause}") from None

    def _read(self) -> bytes | None:
        try:
            status = self.real_path.stat()
            if not stat.S_ISREG(status.st_mode):
                self.refuse("it is not a regular file")
            if status.st_size > SIDE_FILE_BYTES:
                self.refuse(f"it is larger than the limit of {SIDE_FILE_BYTES >> 20} MB")
            return self.real_path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            self.refuse(f"it cannot be read ({error.strerror})")

    def _parse(self, data: bytes) -> Json:
        try:
            text = data.decode("utf-8-sig")
            settings = json.loads(
                text if text.strip() else "{}", object_pairs_hook=_object, parse_float=_exact, parse_constant=_exact
            )
        except UnicodeError:
            self.refuse("it is not UTF-8 text")
        except json.JSONDecodeError as error:
            is_comment = text.startswith(("//", "/*"), error.pos)
            cause = "it has a comment, which would be lost" if is_comment else f"it is not valid JSON ({error.msg})"
            self.refuse(f"line {error.lineno}: {cause}")
        except ValueError as error:
            self.refuse(str(error))
        except RecursionError:
            self.refuse("it is nested too deeply")
        if not isinstance(settings, dict):
            self.refuse("it does not hold a JSON object")
        return settings


def _object(pairs: list[tuple[str, Any]]) -> Json:
    result: Json = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"it has the key {key!r} twice, and one would be lost")
        result[key] = value
    return result


def _exact(text: str) -> float:
    if not Decimal(text).is_finite() or Decimal(repr(float(text))) != Decimal(text):
        raise ValueError(f"the number {text[:40]} could not be written back exactly")
    return float(text)
