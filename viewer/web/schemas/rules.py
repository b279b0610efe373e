"""The loaded rules, and dry runs of a draft."""

from viewer.limits import RULE_FILE_BYTES
from viewer.model.hits import Severity
from viewer.web.schemas.base import Answer, Body
from viewer.web.schemas.hits import HitJson


class DraftFile(Body):
    MEDIA_TYPE = "application/yaml"
    MAX_BYTES = RULE_FILE_BYTES

    text: str = ""


class DraftForm(Body):
    # Percent-encoding can triple the size.
    MAX_BYTES = 3 * RULE_FILE_BYTES

    draft: str = ""
    # The call to explain, as `session/block`.
    call: str = ""
    # Not empty if saving may replace a file.
    replace: str = ""


class RuleJson(Answer):
    id: str
    verdict: str
    severity: Severity
    description: str
    message: str
    enabled: bool
    hits: int


class RuleList(Answer):
    rules: list[RuleJson]
    warnings: list[str]
    error: str | None
    # Whether the built-in rules are loaded.
    built_in: bool


class DryRunJson(Answer):
    calls: int
    sessions: int
    cut_short: bool
    counts: dict[str, int]
    hits: list[HitJson]
    warnings: list[str]
