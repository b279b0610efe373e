"""Tells the built-in rule `viewer-tampered` where this viewer's files are, if they are not in the usual folders."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from viewer.model.calls import Call
from viewer.model.touches import full_path
from viewer.rules.rules import Test, When

RULE = "viewer-tampered"
_CHANGES = ("write", "delete", "permit")
# Only what the viewer keeps there, since the user may name a folder that holds other things too.
_IN_RULES_FOLDER = r"(/[^/]+\.(?i:ya?ml)|/\*)?"
_IN_STATE_FOLDER = r"(/(indexes|kept|mirrors)(/.*)?|/hooks(/address|/lock)?|/(personal|usage|alerts)\.sqlite[^/]*|/\*)?"
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})(?=/|$)")


class OwnFiles(NamedTuple):
    config: Path | None = None
    state: Path | None = None

    def pattern(self, rule_files: list[str], rules_folder: Path | None) -> str:
        """Matches their full paths, as given and with symbolic links followed."""
        places = [(self.config, ""), (self.state, _IN_STATE_FOLDER), (rules_folder, _IN_RULES_FOLDER)]
        return "|".join(
            re.escape(name.replace(os.sep, "/")) + inside
            for path, inside in [*places, *((file, "") for file in rule_files)]
            if path
            for name in sorted({os.path.abspath(path), os.path.realpath(path)})
        )


def or_changes(when: When, pattern: str) -> When:
    """Also holds for a call that changes a path which the pattern matches."""
    is_own, home = re.compile(pattern).fullmatch, os.path.expanduser("~").replace(os.sep, "/")

    def expanded(path: str) -> str:
        return _HOME.sub(lambda _: home, path)

    def holds(call: Call) -> bool:
        changed = (target for kind, target in call.effects if kind in _CHANGES)
        return any(is_own(full_path(expanded(target), expanded(call.folder or ""))) for target in changed)

    return When(alternatives=[when, When([Test("changes this viewer's rules, config file or state folder", holds)])])
