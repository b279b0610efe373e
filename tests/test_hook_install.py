"""Installing hooks into settings files as people really keep them."""

import json

import pytest

from viewer.cli.main import main
from viewer.hooks.protocols.registry import PROTOCOLS

OWN = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint é"}]}
SETTINGS = {"theme": "dark", "ratio": 0.1, "big": 2**70, "half": "\ud800", "hooks": {"PreToolUse": [OWN], "Stop": []}}


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir()
    return home / ".claude/settings.json"


def hooks(*arguments):
    return main(["hooks", *arguments, "--agent", "claude"])


@pytest.mark.parametrize(
    "original",
    [
        json.dumps(SETTINGS).encode(),
        b"\xef\xbb\xbf" + json.dumps(SETTINGS, indent="\t").replace("\n", "\r\n").encode(),
        b"{}",
        b'{"hooks": {}}',
        b"\n",
        None,
    ],
)
def test_installing_keeps_everything_and_uninstalling_restores_the_bytes(settings, original, capsys):
    if original is not None:
        settings.write_bytes(original)
    assert hooks("install") == 0
    once = settings.read_bytes()
    if original and b"theme" in original:
        changed = json.loads(once)
        assert changed | {"hooks": None} == SETTINGS | {"hooks": None}
        assert changed["hooks"]["PreToolUse"][0] == OWN
        assert (b"\r\n\t" in once, once[:3] == original[:3]) == (b"\r\n" in original,) * 2
    assert (hooks("install"), settings.read_bytes()) == (0, once)
    assert "nothing changed" in capsys.readouterr().out
    assert hooks("install", "--fail-closed", "--scratchpad") == hooks("status") == 0
    assert "installed with --fail-closed and --scratchpad" in capsys.readouterr().out
    assert settings.read_bytes().count(b"client.py") == len(PROTOCOLS["claude"].events)
    assert hooks("uninstall") == 0
    assert [path.read_bytes() for path in settings.parent.iterdir()] == ([] if original is None else [original])


def test_a_linked_file_stays_linked_and_later_edits_are_kept(settings, tmp_path):
    (real := tmp_path / "dot files.json").write_text("{}")
    real.chmod(0o640)
    settings.symlink_to(real)
    assert hooks("install", "--state-dir", str(tmp_path / "it's here")) == 0
    edited = json.loads(real.read_text()) | {"model": "new"}
    edited["hooks"]["PreToolUse"].append(OWN)
    edited["hooks"]["Stop"][0]["hooks"] += OWN["hooks"]
    real.write_text(json.dumps(edited))
    assert hooks("install") == 0
    # Codex's trust in a hook depends on its position.
    assert json.loads(real.read_text())["hooks"]["PreToolUse"][1] == OWN
    assert hooks("uninstall") == 0
    assert json.loads(real.read_text()) == {
        "hooks": {"Stop": [{"hooks": OWN["hooks"]}], "PreToolUse": [OWN]},
        "model": "new",
    }
    assert (settings.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{\n// mine\n"a": 1}', "line 2: it has a comment"),
        (b'{"a": 1,}', "not valid JSON"),
        (b'{"a": 1, "a": 2}', "twice"),
        (b'{"a": 0.10000000000000000000001}', "exactly"),
        (b'{"a": NaN}', "exactly"),
        (b'{"a": "\xe9"}', "UTF-8"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b"[]", "JSON object"),
        (b'{"hooks": []}', "not an object"),
        (b'{"hooks": {"Stop": {}}}', "not a list"),
    ],
)
def test_a_file_that_would_lose_something_is_refused_and_other_agents_go_on(settings, home, text, cause, capsys):
    settings.write_bytes(text)
    (home / ".gemini").mkdir()
    assert main(["hooks", "install"]) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert "trusted" in printed.out
    assert [path.read_bytes() for path in settings.parent.iterdir()] == [text]
    assert (
        json.loads((home / ".gemini/settings.json").read_text())["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"]
        == 60_000
    )


def test_a_read_only_file_is_neither_changed_nor_deleted_nor_backed_up(settings, capsys):
    hooks("install")
    before = settings.read_bytes()
    for action, text in (("uninstall", before), ("install", b"{}")):
        settings.unlink()
        settings.write_bytes(text)
        settings.chmod(0o444)
        assert hooks(action) == 2
        assert "read-only" in capsys.readouterr().err
        assert [path.read_bytes() for path in settings.parent.iterdir()] == [text]


def test_status_says_why_installed_hooks_cannot_work(settings, tmp_path, capsys):
    settings.write_text('{"disableAllHooks": true}')
    hooks("install")
    printed = capsys.readouterr().out
    assert ("disableAllHooks" in printed, "Nothing more to do" in printed) == (True, False)
    settings.write_text(settings.read_text().replace("true,", "false,"))
    hooks("status", "--state-dir", str(tmp_path / "other"))
    assert "another state folder" in capsys.readouterr().out
    settings.write_text(settings.read_text().replace("/viewer/hooks/", "/moved/viewer/hooks/"))
    hooks("status")
    assert "which is gone" in capsys.readouterr().out
