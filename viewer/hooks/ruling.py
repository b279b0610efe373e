"""What a rule does to a call under `--enforce`."""

from typing import Literal, NamedTuple

from viewer.model.hits import Hit
from viewer.rules.loader import BUILT_IN
from viewer.rules.rules import Rule

Action = Literal["deny", "ask", "warn", "pass"]


class Ruling(NamedTuple):
    action: Action
    rule: str = ""
    # For the model or the user: the rule's message and its evidence.
    reason: str = ""
    hits: tuple[Hit, ...] = ()
    # The log has a later call that would stop this one if the two ran side by side. Only its hook can show that.
    awaits_batch: bool = False


def action_of(rule: Rule) -> Action:
    """Only a rule that the user wrote can deny. A call is never rewritten, so `redact` asks."""
    if rule.verdict == "block" and rule.file != BUILT_IN.name:
        return "deny"
    return "warn" if rule.verdict == "warn" else "pass" if rule.verdict == "allow" else "ask"
