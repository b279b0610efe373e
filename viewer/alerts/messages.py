"""The wording of alerts. Text from logs is masked, and changed so that no chat service acts on it."""

import json
import re
from collections.abc import Callable, Sequence

from viewer.agents.registry import ADAPTERS
from viewer.alerts.address import Message
from viewer.alerts.tracker import Item
from viewer.config import Settings
from viewer.model.calls import one_line
from viewer.render import ansi
from viewer.render.phrases import closing_words
from viewer.render.secrets import MASK, NO_MASKS, masked, masking
from viewer.status.causes import Cause
from viewer.status.turns import Turn

TITLE_CHARS, PROJECT_CHARS, DETAIL_CHARS = 120, 60, 300
# Counted as JSON. ntfy turns a message of over 4 KB into an attachment.
COMBINED_CHARS = 3_500
# Room for the title and the last line, which some services count as part of the body.
_RESERVED_CHARS = 200

# Apprise escapes HTML for Slack and Telegram. It passes text to Discord and the desktop as it is, and leaves @names and
# links alone everywhere. No escape works for every service, so a character that could have an effect is replaced by one
# that looks like it.
_LOOKALIKES = str.maketrans("@<*`_~|]:/.#&\\", "＠＜∗ˋ＿∼∣］∶∕․＃＆＼")
_ACTIVE = re.compile(
    r"""
      @(?=\S) | (?<!\S)[\#~](?=\w)              # mentions of people and channels
    | <(?=\S) | &(?=\#?\w+;)                    # HTML, and Slack's and Discord's <…> forms
    | [*`] | (?<![^\W_])_ | _(?![^\W_])         # emphasis and code
    | ~(?=~) | (?<=\S)~ | (?<!\s)\|(?=\|) | \|(?=\|\S) | \\(?=\W)
    | \](?=\() | (?<=:)/(?=/) | (?<=\bwww)\.    # links, which a service may fetch for a preview
    | :(?=[\w+-]+:)(?!\d\d:)                    # emoji codes, but not times
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Composer:
    def __init__(self, settings: Settings) -> None:
        # The thread that watches the queue keeps it current.
        self.masks = NO_MASKS
        self._base_url, self._details = settings.base_url, settings.alerts.details
        # These need not have the shape of a secret, and an agent may well have read them.
        self._secrets = [*settings.alerts.addresses, *filter(None, [settings.token])]

    def test(self) -> Message:
        return Message("Test from Session Viewer", f"Alerts reach this address.\n{self._base_url}/")

    def message(self, items: Sequence[Item], max_chars: int) -> Message:
        """Several are combined, and those that do not fit in `max_chars` are counted."""
        if len(items) == 1:
            group = "Your turn" if isinstance(items[0].subject, Turn) else "Needs you"
            return Message(f"{group}: {_kind(items[0].subject)}", self._describe(items[0]))
        room, parts = min(max_chars, COMBINED_CHARS) - _RESERVED_CHARS, list[str]()
        for item in items:
            part = f"{_kind(item.subject).capitalize()} · {self._describe(item)}"
            if (room := room - len(json.dumps(part)) - 2) < 0 and parts:
                parts.append(f"And {len(items) - len(parts)} more: {self._base_url}/")
                break
            parts.append(part)
        return Message(f"{len(items)} alerts from your agents", "\n\n".join(parts))

    def _describe(self, item: Item) -> str:
        """Each line starts with words of ours, since `#`, `>` and `-` are markup at the start of a line."""
        session, subject = item
        project = f" in {self._inert(session.project, PROJECT_CHARS)}" if session.project else ""
        project += f" on {self._inert(session.machine, PROJECT_CHARS)}" if session.machine else ""
        below = " (a sub-agent)" if isinstance(subject, Cause) and subject.session != session.id else ""
        lines = [f"{ADAPTERS[session.agent].label}{project}: {self._inert(session.title, TITLE_CHARS)}{below}"]
        if self._details and (words := (isinstance(subject, Cause) and subject.detail) or subject.text):
            shorten = closing_words if isinstance(subject, Turn) else one_line
            lines.append(f"Details: {self._inert(words, DETAIL_CHARS, shorten)}")
        return "\n".join([*lines, self._base_url + subject.url])

    def _inert(self, text: str, max_chars: int, shorten: Callable[[str, int], str] = one_line) -> str:
        """Secrets are masked before the text is cut, which could leave a part of one that is not recognised."""
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        with masking(lambda: self.masks):
            line = shorten(masked(ansi.plain(text)), max_chars)
        return _ACTIVE.sub(lambda match: match[0].translate(_LOOKALIKES), line)


def _kind(subject: Cause | Turn) -> str:
    """Only fixed words, because a cause's own text may hold a command or what the agent said."""
    if isinstance(subject, Turn):
        return "finished"
    wanted = re.match(r"(probably )?waiting (for permission|for an answer)", subject.text, re.IGNORECASE)
    phrases = {
        "waiting": f"waiting {wanted[2] if wanted else 'for you'}",
        "hit": f"{subject.severity} rule hit",
        "loop": "a call keeps failing",
        "budget": "a budget is passed",
    }
    return f"{'' if subject.certain else 'probably '}{phrases.get(subject.kind, subject.kind)}"
