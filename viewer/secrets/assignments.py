"""Secrets that follow their name and `=` or `:`, in env, INI, properties, YAML, JSON, code and connection strings."""

import re
from collections.abc import Iterator

from viewer.secrets import values
from viewer.secrets.names import Holds, holds, words_of

VALUE_CHARS = 4_096

_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{2,80}+)(?:["'`]\]?|\*\*)?(?:: (?:str|[sS]tring|&str)(?= =))?"""
    r"""(?P<sign>[ \t]{0,40}+(?::=|=>|\?=|=(?!=)|:(?![:/])(?:\*\*)?)[ \t]{0,40}+)"""
)
_QUOTED = re.compile(
    r"""[brf]?(?:"((?:[^"\\]|\\.){0,4096}+)(?:"|\\?$)|'((?:[^']|''){0,4096}+)(?:'|$)|`([^`\s]{1,200})`)"""
)
# What may stand before a setting on its line: a line number, grep's file name, a diff's sign, a comment, a list's dash.
_LINE_START = re.compile(r"\s*(?:[\w./-]+[:-])?(?:\d+[\t→:|-])?[+<>-]?\s*(?:# ?|- )?(?:export |ENV |set )?")
# As in `auth/token.ts:42:`, from the name's last letter on.
_FILE_AND_LINE = re.compile(r"[a-z]:\d{1,7}[:-]")
_LONG_WORD = re.compile(r"""[^\s"&;]{300,}""")
# It could be an attribute, but code does not write a whole line as `PASSWORD=Some.Words`.
_DOTTED_WORDS = re.compile(r"[A-Z][a-z]+(?:\.[A-Z]?[a-z]+)+")
_COMMENT = re.compile(r"\s(?:#|//|;) ")
_PLAIN_WORDS = re.compile(r"(?: [\w!?@#%^*+,.'][\w!?@#%^*+,.'-]*)+")
# After `NAME=value `, one of these starts a command. Other words are taken as the rest of the value.
_PROGRAMS = re.compile(
    r" (?:psql|pg_\w+|mysql\w*|createdb|npm|npx|pnpm|yarn|bun|node|deno|python\S*|uv|poetry|pytest|make|go|cargo|mix"
    r"|docker|git|gh|curl|aws|bash|sh|sudo|env|ssh\w*|java|mvn|bundle|rails|rake|ruby|php|terraform|\S+\.\w{2,3})\b"
)
_NOT_GENERATED = frozenset(("id", "sha", "hash", "commit", "digest", "checksum", "public", "publishable", "version"))


def assigned(line: str, *, escaped: bool, alone: bool) -> Iterator[tuple[int, int, str]]:
    """The start, end and name of each. The line is `escaped` if it is JSON text, and `alone` if it has no neighbour."""
    at = 0
    while match := _ASSIGNMENT.search(line, at):
        at, name = match.end(), match["name"].lstrip("-.")
        is_variable = match["sign"] == "=" and name.isupper()
        kind = holds(name)
        if (kind is None and not is_variable) or _FILE_AND_LINE.match(line, match.end("name") - 1):
            continue
        for start, end in _values(match, kind or "key", escaped=escaped, alone=alone):
            if kind or _is_generated(name, line[start:end]):
                yield start, end, name
                at = max(at, end)
        # Each name inside a long word would have the rest of that word judged again.
        at = long.end() if (long := _LONG_WORD.match(line, at)) else at


def _values(match: re.Match[str], kind: Holds, *, escaped: bool, alone: bool) -> Iterator[tuple[int, int]]:
    line, start, name = match.string, match.end(), match["name"].lstrip("-.")
    before = line[match.start() - 1 : match.start()]
    starts_line = match.start() < 200 and bool(_LINE_START.fullmatch(line, 0, match.start()))
    in_list = before in ("?", "&", ";") and match["sign"] == "="
    is_setting = match["sign"] == "=" and (name.isupper() or match["name"].startswith("-") or in_list)
    if kind == "key" and not name.isupper():
        is_setting = False
        kind = "token" if values.is_random(_word(line, start, "\"'&;")) and (in_list or name != "key") else kind
    # In `"Password: "`, the quote after the name closes the string that the name is in.
    closes = before in ("'", '"') and line[start : start + 1] == before and line[match.end("name")] != before
    if closes:
        return
    if quoted := _QUOTED.match(line, start):
        value = quoted[group := quoted.lastindex or 0]
        if values.is_setting(value, kind) if is_setting else values.is_quoted_secret(value, name, kind):
            yield quoted.span(group)
        return
    stops = (before if before in ("'", '"', "`") else "") + ("\\" if escaped else "")
    word = _word(line, start, stops) if starts_line else _inline(line, start, stops, before)
    rest = _COMMENT.split(line[start : start + VALUE_CHARS], 1)[0].rstrip() if starts_line and not escaped else word
    if is_setting:
        if values.is_setting(word, kind) or (starts_line and kind == "password" and _DOTTED_WORDS.fullmatch(word)):
            yield start, start + len(word)
        more = rest[len(word) :]
        may_have_spaces = kind == "password" and (not alone or name.lower().endswith("phrase"))
        if may_have_spaces and word and _PLAIN_WORDS.fullmatch(more) and not _PROGRAMS.match(more):
            yield from [(start, start + len(rest))] if values.is_setting(rest, kind) else []
        return
    for value in dict.fromkeys((rest, word)):
        bare = value.rstrip(",;")
        if values.is_bare_secret(bare, name, kind, ends_line=starts_line and bare == rest):
            yield start, start + len(bare)
            return


def _word(line: str, start: int, stops: str) -> str:
    word = re.compile(rf"[^\s{re.escape(stops)}]*").match(line, start, start + VALUE_CHARS)
    return word[0] if word else ""


def _inline(line: str, start: int, stops: str, before: str) -> str:
    """A value inside a longer line, without the punctuation of the text around it."""
    if before == ";" and (whole := re.compile(r"""[^;"'\\]{1,200}(?=;)""").match(line, start)):
        return whole[0]
    word = _word(line, start, stops + '"`' + ("&#'" if before in ("?", "&") else ""))
    word = re.split(r"[;,&](?=[\w ]{2,40}=)", word, maxsplit=1)[0].rstrip(",;.'")
    return word.rstrip(")]}") if not any(opening in word for opening in "([{") else word


def _is_generated(name: str, value: str) -> bool:
    """Whether a variable with no telling name holds what looks like a generated key, and not like a hash or a path."""
    mixed = re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+_-]{24,200}={0,2}", value)
    return bool(mixed) and values.is_random(value) and _NOT_GENERATED.isdisjoint(words_of(name))
