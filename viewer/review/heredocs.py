"""Files whose content a command line spells out, as `cat > file <<'EOF'` does."""

import posixpath
import re
from typing import NamedTuple

from viewer.shell.effects import effects_of

_OPENING = re.compile(r"""(?<!<)<< ?(?P<quote>["']?)(?P<end>\w{1,80})(?P=quote)(?P<after>[^\n]*+)\n?""")
_WRITER = re.compile(r"""(?:^|&&|;) *(?:cat +(>>?)|tee( -a)?) *("[^"]+"|'[^']+'|[^\s"';&|<>]+) *(?:> ?/dev/null *)?$""")
# A command after one of these may have run several times, or not at all.
_BRANCHES = re.compile(r"\|\||\(\)|\b(if|for|while|until|case|exit|function)\b")
_MOST_FILES = 50
_MOST_LINES = 500


class Heredoc(NamedTuple):
    text: str
    appends: bool


def heredocs_in(line: str) -> dict[str, Heredoc]:
    """By the file's last name. It leaves out a file whose text the shell expands, or that the line changes twice."""
    found: dict[str, Heredoc] = {}
    pieces: list[str] = []
    at = 0
    while len(pieces) < _MOST_FILES and (opening := _OPENING.search(line, at)):
        if not (closing := re.compile(rf"^{opening['end']}$\n?", re.MULTILINE).search(line, opening.end())):
            return {}
        pieces.append(line[at : opening.start()] + opening["after"])
        text, at = line[opening.end() : closing.start()], closing.end()
        writer = _WRITER.search(pieces[-1].rpartition("\n")[2][-1_000:])
        if writer and (opening["quote"] or not re.search(r"[$`\\]", text)) and not any(map(_BRANCHES.search, pieces)):
            found[posixpath.basename(writer[3].strip("\"'"))] = Heredoc(text, writer[1] == ">>" or bool(writer[2]))
    # Effects list a file once, so each line is read alone.
    commands = [*"\n".join(pieces).split("\n")[:_MOST_LINES], line[at:]] if found else []
    changed = [
        posixpath.basename(effect.target)
        for command in commands
        for effect in effects_of(command)
        if effect.kind == "write"
    ]
    return {name: heredoc for name, heredoc in found.items() if changed.count(name) == 1}
