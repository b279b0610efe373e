"""PowerShell and cmd, and how each agent's shell is recognised."""

import subprocess
import sys

import pytest
from hypothesis import given

from tests.support.codex import CodexLog
from tests.support.fuzz import examples, lines_of
from tests.support.gemini import GeminiLog
from tests.support.reading import calls_of, session_in
from viewer.shell.effects import effects_of

PIECES = [
    *(
        "rm",
        "ri",
        "gci",
        "iex",
        "irm",
        "cd",
        "cmd /c",
        "rd",
        "/s",
        "-Recurse",
        "-Path:",
        "-r",
        "a\\b",
        "*",
        "env:",
        "é",
    ),
    *("|", ";", "&", "&&", "\n", "(", ")", "{", "}", "$(", "@(", "'", '"', "`", ",", ">", "$a", "$a =", "$_", "%", "?"),
    *(
        "foreach ($a in",
        "Join-Path",
        "start",
        "[IO.File]::Delete(",
        ".Path",
        "--",
        "-",
        "''",
        "for %a in",
        "set a=",
        "%a%",
    ),
]


def found(line, dialect="powershell"):
    return [f"{effect.kind} {effect.target}" for effect in effects_of(line, dialect) if effect.kind != "run"]


@pytest.mark.parametrize(
    ("line", "effects"),
    [
        (r"Get-Content src\app.py -TotalCount 5", [r"read src\app.py"]),
        (r"GET-CONTENT -Enc utf8 'my docs\a', b", [r"read my docs\a", "read b"]),
        (r'$Dir = "C:\app"; cat "${dir}\a`$.txt"', [r"read C:\app\a$.txt"]),
        (r"cd C:\app; sls KEY .env; gc D:\b", [r"read C:\app\.env", r"read D:\b"]),
        (r"Copy-Item -Destination out\ -Path src\a.py", [r"read src\a.py", r"write out\a.py"]),
        (r"Set-Content -Value x a.txt; ls >b.txt 2>$null", ["write a.txt", "write b.txt"]),
        ("foreach ($f in 'a', 'b') { del $f }", ["delete a", "delete b"]),
        ("rm a `\r\n  -Recurse:$false\r\nrm b -r", ["delete a", "delete b", "destroy b"]),
        ("rm -rf a", ["delete a", "destroy a"]),
        (
            r".\scripts\build.ps1 -Fast; & .\.venv\Scripts\python.exe x.py",
            [r"execute .\scripts\build.ps1", "execute x.py"],
        ),
        ("@'\nopen('a').read()\n'@ | python -", ["execute (inline code)", "read a"]),
        ("""git log --author="b c" --format='%h'; java -Da.b=c; gc a""", ["read a"]),
        (r"$home = 'tmp'; Microsoft.PowerShell.Management\Remove-Item $home", ["delete $home"]),
        (r"(Get-Item C:\a).Delete($true)", [r"delete C:\a", r"destroy C:\a"]),
        ("npm.cmd test", ["test npm test"]),
        ("gc a.txt; if (", ["read a.txt"]),
    ],
)
def test_powershell(line, effects):
    assert found(line) == effects


def test_cmd():
    line = r'set D=C:\my app& type "%D%\a.txt" > b.txt 2>nul && @del/q c^&d & rem del e'
    assert found(line, "cmd") == ["write b.txt", r"read C:\my app\a.txt", "delete c&d"]


def test_a_backslash_escapes_no_quote_so_the_root_is_deleted():
    assert "destroy \\" in found(r'cmd /c "rd /s /q \"C:\app\build\""')


def reads(path):
    return [[one["target"] for one in call["effects"] if one["kind"] == "read"] for call in calls_of(session_in(path))]


def test_claude_codes_tool_decides(log):
    log.envelope["cwd"] = "C:\\app"
    for tool in ("Bash", "PowerShell"):
        log.call(tool, {"command": r"cat a\ b"})
    assert reads(log.path) == [["a b"], ["a\\", "b"]]


def test_codex_uses_powershell_on_windows_unless_it_names_another_shell(tmp_path):
    log = CodexLog(tmp_path, cwd="C:\\app")
    log.call("exec_command", {"cmd": r"cat a\ b"})
    log.call("exec_command", {"cmd": r"cat a\ b", "shell": "C:\\Git\\bin\\bash.exe"})
    log.call("shell", {"command": ["bash", "-lc", r"cat a\ b"]})
    log.call("shell", {"command": ["cmd.exe", "/c", r"type a\b"]})
    assert reads(log.path) == [["a\\", "b"], ["a b"], ["a b"], ["a\\b"]]


def test_geminis_shell_is_told_by_its_syntax(tmp_path):
    log = GeminiLog(tmp_path)
    for command in (r"Get-Content a\b", r"type a\b", r"cat a\ b", r"grep 'x; Get-Item C:\a' a\ b"):
        log.call("run_shell_command", {"command": command})
    assert reads(log.path) == [["a\\b"], ["a\\b"], ["a b"], ["a b"]]


def test_gemini_uses_powershell_in_a_windows_folder(tmp_path):
    log = GeminiLog(tmp_path)
    log.path.write_text(log.path.read_text().replace("{", '{"directories": ["C:\\\\app"], ', 1))
    log.call("run_shell_command", {"command": r"git status; rg x src\app.py"})
    assert reads(log.path) == [["src\\app.py"]]


def test_the_grammar_is_loaded_only_when_needed():
    code = "import sys, viewer.shell.effects as e; e.effects_of('ls | wc'); sys.exit('tree_sitter_pwsh' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@examples(100)
@given(lines_of(PIECES, 12))
def test_every_effect_of_any_line_has_a_target_and_a_start_in_the_line(line):
    for effect in effects_of(line, "powershell") + effects_of(line, "cmd"):
        assert effect.target
        assert effect.start <= len(line.encode())


@pytest.mark.parametrize("piece", ["(gci (", "$a=gci $a,$a;", "{"])
def test_a_hostile_line_is_read_in_time(piece):
    assert found("gc .env\n" + piece * 2_000)[0] == "read .env"


@pytest.mark.parametrize("dialect", ["powershell", "bash"])
def test_code_nested_too_deeply_is_said_to_be_unread(dialect):
    assert "unread the rest of the command" in found("echo $(" * 120 + "rm a" + ")" * 120, dialect)
    assert found("echo $(" * 5 + "rm a" + ")" * 5, dialect) == ["delete a"]
