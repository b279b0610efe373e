"""Programs that exit with 1 to give an answer, such as "no match", and not because they failed."""

import re

from viewer.shell.options import unwrapped
from viewer.shell.parse import commands_in, parseable_prefix

_NO_MATCH, _DIFFERENT = "no match", "differences found"
_ANSWERS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "pgrep", "git grep"), _NO_MATCH),
    **dict.fromkeys(("diff", "cmp", "git diff"), _DIFFERENT),
}
# These print an error that starts with their name whenever they fail.
_REPORT_ERRORS = ("cd", "pushd", "pwd", "ls", "cat", "nl", "sed", "head", "tail", "wc", "find", "echo", "printf")
_OTHER_ERRORS = (r"\S*\b(ba|z|da)?sh", r"\(eval\)", "error", "fatal")
_MENTIONED = re.compile(rf"\b({'|'.join(_ANSWERS)})\b")


def meaning_of_exit_1(line: str, output: str) -> str | None:
    """The answer that the line gave, or None if any of its commands may have failed."""
    if not _MENTIONED.search(line) or parseable_prefix(line) != line:
        return None
    commands = [command for command in commands_in(line) if command.words]
    deciding = [unwrapped(command.words) for command in commands if not command.masked or command.words[0] == "exit"]
    answers = {
        _ANSWERS.get(words[0]) or _ANSWERS.get(" ".join(words[:2]))
        for words in deciding
        if words and words[0] not in _REPORT_ERRORS
    }
    if not answers or None in answers:
        return None
    feeding = [source for command in commands if not command.masked for source in (*command.piped, command)]
    programs = {re.escape(command.words[0]) for command in feeding if command.words}
    if re.search(rf"^({'|'.join([*_OTHER_ERRORS, *programs])}):", output, re.MULTILINE):
        return None
    return " or ".join(sorted(filter(None, answers), reverse=True))
