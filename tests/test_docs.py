"""The manual names everything that scripts can rely on."""

import re
from pathlib import Path

import pytest

import viewer.api
from viewer.cli.arguments import COMMANDS, parse
from viewer.model.blocks import EFFECTS
from viewer.rules.conditions import STEP_KEYS, WHEN_KEYS
from viewer.rules.loader import load_rules
from viewer.web.routes.table import ROUTES

ROOT = Path(__file__).parent.parent


def undocumented(names, page):
    """A name counts if a code span starts with it, and not merely with a longer name or route."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return [name for name in names if not re.search(rf"`{re.escape(name)}[`( :=]", text)]


def test_flags_are_documented(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            parse([command, "--help"])
    flags = set(re.findall(r"(?<![\w-])--[a-z-]+", capsys.readouterr().out)) - {"--help", "--json"}
    assert {"--state-dir", "--no-poll", "--hit"} <= flags
    commands = [f"session-viewer {name}" for name in COMMANDS if name != "serve"]
    assert undocumented([*flags, *commands], "reference.md") == []


def test_the_documented_routes_are_those_that_are_served():
    documented = re.findall(r"^\| `(/api/.*?)`", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(documented) == sorted(route.path for route in ROUTES if route.path.startswith("/api/"))


def test_rules_are_documented_and_the_example_loads(rule_file):
    assert undocumented([*WHEN_KEYS, *STEP_KEYS, *EFFECTS, *(rule.id for rule in load_rules().rules)], "rules.md") == []
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/rules.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    assert load_rules(rule_file(example)).rules[-1].id == "database-then-mail"


def test_the_python_api_is_documented():
    assert undocumented(viewer.api.__all__, "python.md") == []
