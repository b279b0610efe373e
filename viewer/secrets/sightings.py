"""The secrets in a block, as the index keeps them."""

import re
from collections.abc import Iterator

from viewer.model.blocks import Block
from viewer.model.search import COLOUR
from viewer.model.secrets import Sighting
from viewer.secrets.files import opens_secret
from viewer.secrets.fingerprints import digest_of, fingerprints_of
from viewer.secrets.names import holds
from viewer.secrets.recognise import PRIVATE_KEY, Found, is_secret_value, may_hold_one, secrets_in
from viewer.secrets.values import is_literal

# More in one text are still masked where they are recognised, but not where they recur.
MOST_PER_TEXT = 1_000
_LONE_VALUE = re.compile(r"\s*(?:1[\t→])?((?=\S*\d)[^\s=]{8,500}=*)\s*(?:2[\t→]\s*)?")
_PRINTED_VARIABLE = re.compile(r"""(?:echo ["']?\$\{?|printenv )(\w+)\}?["']?""")


def in_output(block: Block, output: str) -> list[Sighting]:
    """`output` is the call's whole output, of which the block may keep only the ends."""
    text = COLOUR.sub("", output) if "\x1b" in output else output
    found = secrets_in(text)
    if not found and len(text) < 520 and (lone := _LONE_VALUE.fullmatch(text)) and (name := _asked_for(block)):
        found = [Found(*lone.span(1), name)] if is_literal(lone[1]) else []
    return _sightings(text, found) if found else []


def in_input(block: Block) -> list[Sighting]:
    """Those in what a person or the agent wrote: a message, an answer, or a call's arguments."""
    texts, named = [block.text or ""], []
    for name, value in strings_in(block.args) if block.args else ():
        texts.append(value)
        if is_secret_value(name, value):
            named += _sightings(value, [Found(0, len(value), name)])
    if block.kind == "shell" and block.target not in texts:
        texts.append(block.target or "")
    texts += [question.answer or "" for question in block.questions or ()]
    # Most blocks have none, which one pass over all their text shows.
    return named + [one for text in texts for one in in_text(text)] if may_hold_one("\n".join(texts)) else named


def names_secret_file(block: Block) -> bool:
    """Whether a call reads or stages one, or asks for credentials."""
    for effect in block.effects or ():
        if opens_secret("read" if effect.kind == "stage" else effect.kind, effect.target):
            return True
    return bool(block.secret_files)


def in_text(text: str) -> list[Sighting]:
    return _sightings(text, found) if (found := secrets_in(text)) else []


def strings_in(value: object) -> Iterator[tuple[str, str]]:
    """Each string in a JSON value, with the nearest key above it."""
    waiting = [("", value)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += [(name, item) for item in value]


def _asked_for(block: Block) -> str | None:
    """What to call the output of a call that prints nothing but a secret, if it is such a call."""
    if (variable := _PRINTED_VARIABLE.fullmatch(block.target or "")) and holds(variable[1]):
        return variable[1]
    return "secret" if any(opens_secret(one.kind, one.target) for one in block.effects or ()) else None


def _sightings(text: str, found: list[Found]) -> list[Sighting]:
    """One for each value. A name from the text is preferred to the name of a format. A key's lines are one secret."""
    names: dict[str, str] = {}
    formatted = {text[one.start : one.end] for one in found if one.formatted}
    for one in sorted(found[:MOST_PER_TEXT], key=lambda one: (one.start, one.formatted)):
        names.setdefault(text[one.start : one.end], one.name)
    lines = [value for value, name in names.items() if name == PRIVATE_KEY]
    sightings = [
        Sighting(digest_of(value), name, value in formatted, fingerprints_of(value))
        for value, name in names.items()
        if name != PRIVATE_KEY
    ]
    if lines:
        fingerprints = tuple(one for line in lines for one in fingerprints_of(line))
        sightings.append(Sighting(digest_of("".join(lines)), PRIVATE_KEY, True, fingerprints))
    return sightings
