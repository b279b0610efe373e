"""Saving a draft as a file in the user's rules folder."""

import os
import re
import tempfile
from pathlib import Path

from viewer.follow.files import printable
from viewer.rules.document import RuleError, parse
from viewer.rules.loader import DRAFT, Loader, as_file, rule_files

_NAME_CHARS = 60


class AlreadySaved(RuleError):
    """The draft's file exists with another text."""


def save_draft(draft: str, folder: Path, *, replace: bool) -> Path:
    """The file is named after the draft's first rule. Raises `RuleError`, and writes nothing, if it would not load."""
    # A browser sends CRLF whatever was typed.
    text = draft.replace("\r\n", "\n")
    data = text.encode(errors="surrogatepass")
    path = folder / f"{_name_for(data)}.yaml"
    Loader().load_with_built_in([file for file in rule_files(folder) if file != path], text)
    try:
        if path.exists() and not replace and path.read_bytes() != data:
            raise AlreadySaved(f"{printable(str(path))} exists already.")
        folder.mkdir(parents=True, exist_ok=True)
        _write_atomically(path.resolve(), data)
    except OSError as error:
        raise RuleError(f"cannot save {printable(str(path))}: {error.strerror}") from None
    return path


def _name_for(data: bytes) -> str:
    rules = as_file(parse(data, DRAFT)).get("rules")
    ids = [str(rule.mapping("a rule").get("id", "")) for rule in rules.sequence("rules")] if rules else []
    return "-".join(re.findall("[a-z0-9]+", ids[0].lower()) if ids else [])[:_NAME_CHARS] or "rules"


def _write_atomically(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".saving-") as temporary:
        (new := Path(temporary, "new")).write_bytes(data)
        os.replace(new, path)
