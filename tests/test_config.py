"""The config file, and how it combines with flags and environment variables."""

import json
import os
import re
import sys
from pathlib import Path

import platformdirs
import pytest

from tests.support.server import Server, run, until
from viewer.cli.arguments import parse
from viewer.cli.configuration import Config, load_config
from viewer.cli.main import main
from viewer.cli.options import OPTIONS
from viewer.demo.story import SESSION
from viewer.errors import InputError

RULES = "rules: [{id: mine, when: {tool: Bash, chain: [{tool: Read}]}, then: block}]"


@pytest.fixture
def config_file(home):
    """Write the default config file."""

    def write(content):
        path = platformdirs.user_config_path("session-viewer", ensure_exists=True) / "config.toml"
        assert path.is_relative_to(home)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o600)
        return path

    return write


@pytest.fixture
def start(tmp_path):
    """Unlike `serve`, this gives no --state-dir."""
    servers = []
    yield lambda *arguments: servers.append(Server(arguments, tmp_path / "errors.txt")) or servers[-1]
    for server in servers:
        server.kill()


def loaded(*arguments):
    return load_config(parse([*map(str, arguments)]))


def test_flags_beat_variables_which_beat_the_file(config_file, monkeypatch):
    config_file("history = 1\nbudget = 1\nreplay-events = 1\nport = 1")
    for name, value in {"HISTORY": "2", "BUDGET": "2", "REPLAY_EVENTS": ""}.items():
        monkeypatch.setenv(f"SESSION_VIEWER_{name}", value)
    config = loaded("--budget", 0)
    assert (config.budget, config.history, config.replay_events, config.port, config.host) == (0, 2, 1, 1, "127.0.0.1")


@pytest.mark.parametrize("name", OPTIONS)
def test_each_setting_has_a_flag_a_variable_and_a_key(name, config_file, monkeypatch):
    key, is_switch = name.replace("_", "-"), OPTIONS[name].default is False
    alerts = {"notify": "json://127.0.0.1/a,b", "notify_kinds": "hit,finished", "notify_severity": "critical"}
    value = ({"state_dir": "/", "rules": "/", "public_url": "http://a"} | alerts).get(name, "1")
    by_flag = loaded(f"--{key}", *[value] * (not is_switch))
    assert by_flag != loaded()
    with monkeypatch.context() as patch:
        patch.setenv(f"SESSION_VIEWER_{name.upper()}", value)
        assert loaded() == by_flag
    config_file(f"{key} = {json.dumps(getattr(by_flag, name))}")
    assert loaded() == by_flag
    assert Config.model_fields.keys() == {"paths", "prices", *OPTIONS}


def test_what_the_file_turns_on_can_be_turned_off(config_file, monkeypatch):
    config_file('no-open = true\nkeep-all = true\npoll = true\nrules = "."')
    config = loaded("--open", "--no-keep-all", "--no-poll", "--rules", "")
    assert not any([config.no_open, config.keep_all, config.poll, config.rules])
    for spelling, meaning in {"0": False, "perhaps": False, "y": False, "On": True, "": True}.items():
        monkeypatch.setenv("SESSION_VIEWER_POLL", spelling)
        assert loaded().poll is meaning


def test_a_command_ignores_variables_that_are_not_its_own(monkeypatch):
    for name in ("SESSION_VIEWER_PATHS", "session_viewer_port", "SESSION_VIEWER_budget", "SESSION_VIEWER_HISTORY"):
        monkeypatch.setenv(name, "bad")
    monkeypatch.setenv("SESSION_VIEWER_RULES", "/")
    assert (loaded("--history", 5).paths, loaded("check", ".").rules, loaded("search", "x").history) == ([], None, 100)


@pytest.mark.parametrize("line", ["check .", "export . -o a.md"])
def test_a_variable_of_serve_overrides_the_file_or_is_reported_as_unused(line, config_file, monkeypatch, capsys):
    monkeypatch.setenv("SESSION_VIEWER_RULES", "/")
    assert (loaded(*line.split(), "--rules", ".").rules, capsys.readouterr().err) == (".", "")
    assert loaded(*line.split()).rules is None
    assert "SESSION_VIEWER_RULES is for `serve`" in capsys.readouterr().err
    config_file("rules = '.'")
    assert (loaded(*line.split()).rules, loaded().rules, capsys.readouterr().err) == ("/", "/", "")


def test_paths_in_a_file_start_at_its_folder_or_at_home(tmp_path, home, logs, monkeypatch):
    (tmp_path / "my.toml").write_bytes('\ufeffpaths = ["logs", "~"]\r\nstate-dir = "état"\r\n'.encode())
    monkeypatch.chdir(logs)
    config = loaded("--config", "../my.toml")
    assert [*map(os.path.realpath, [*config.paths, config.state_dir])] == [*map(str, [logs, home, tmp_path / "état"])]
    monkeypatch.setenv("SESSION_VIEWER_CONFIG", "../my.toml")
    assert loaded() == config
    assert loaded("other").paths == ["other"]


def test_a_named_file_replaces_the_default_one_and_must_exist(config_file, tmp_path, capsys):
    config_file("history = 7")
    assert (loaded().history, loaded("--config", os.devnull).history) == (7, 100)
    assert main(["check", str(tmp_path), "--config", str(tmp_path / "nope.toml")]) == 2
    assert "nope.toml: No such file" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("state_dir = 'x'", "unknown key 'state_dir'; did you mean 'state-dir'?"),
        ("[serve]\nport = 1", "unknown key 'serve'; expected one of budget"),
        ("port = 70000", "port: 70000 is not a whole number from 0 to 65535"),
        ("replay-events = true", "replay-events: True is not a whole number"),
        ("poll = 'perhaps'", "poll: expected true or false"),
        ("token = 1234", "token: expected text in quotes"),
        ("token = 'se cret'", "token: a token must be ASCII text with no spaces\n"),
        ("paths = 'logs'", "paths: expected a list"),
        ("paths = ['']", "paths: a path is empty"),
        ("paths = ['/no/such']", "paths: /no/such: no such file or folder"),
        ('paths = ["a\\u0000"]', "paths: the path holds a null character"),
        ("rules = '/no/such'", "rules: /no/such: no such file or folder"),
        ("state-dir = '~nobody-x/a'", "state-dir: no home folder is known for ~nobody-x"),
        ("poll = true\nhost = localhost", "not valid TOML: Invalid value (at line 2"),
        ("port = 1".encode("utf-16"), "not UTF-8 text"),
        pytest.param("#" * 2**21, "larger than the limit", id="large"),
    ],
)
def test_an_error_names_the_file_and_the_key(config_file, content, message):
    path = config_file(content)
    with pytest.raises(InputError) as caught:
        loaded()
    assert f"{caught.value}\n".startswith(f"{path}: {message}")


def test_an_error_names_the_variable_or_the_flag():
    for flags, name in [([], "SESSION_VIEWER_PORT"), (["--port", "x"], "--port")]:
        result = run("--no-open", *flags, env={"SESSION_VIEWER_PORT": "x"})
        assert result.returncode == 2
        assert f"{name}: 'x' is not a whole number from 0 to 65535" in result.stderr


def test_a_token_that_others_can_read_gives_a_warning(config_file, capsys):
    path = config_file("token = 'sesame'")
    assert (loaded().token, capsys.readouterr().err) == ("sesame", "")
    path.chmod(0o644)
    assert loaded().token == "sesame"
    assert "chmod 600" in capsys.readouterr().err


def test_the_commands_agree_with_the_viewer(config_file, start, log, logs, tmp_path, rule_file):
    log.read("a.txt")
    log.run("echo needle")
    config_file(f"paths = ['{logs}']\nstate-dir = '{tmp_path / 'state'}'\nrules = '{rule_file(RULES)}'")
    start("serve").searchable(1)
    indexes = set(tmp_path.rglob("indexes/*.sqlite"))
    assert {path.relative_to(tmp_path).parts[0] for path in indexes} == {"state"}
    assert len(json.loads(run("search", "needle", "--json").stdout)["results"]) == 1
    assert set(tmp_path.rglob("indexes/*.sqlite")) == indexes
    (hit,) = json.loads(run("check", logs, "--json").stdout)["hits"]
    assert hit["rule"] == "mine"
    assert run("export", logs, "-o", tmp_path / "hit.md", "--hit", hit["block"]).returncode == 0
    assert "mine" in (tmp_path / "hit.md").read_text(encoding="utf-8")


def test_the_demo_takes_only_how_to_reach_it(config_file, start, log, logs, tmp_path, monkeypatch):
    log.prompt("Real work")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    config_file(f"paths = ['{logs}']\nstate-dir = '{tmp_path / 'state'}'\nrules = 'gone'\nbudget = 5\ntoken = 'sesame'")
    server = start("demo")
    assert server.landing.endswith("?token=sesame")
    server.http.headers["Authorization"] = "Bearer sesame"
    assert until(lambda: server.get(f"/api/sessions/{SESSION}/scratchpad"))["budget"] == 800
    assert server.get(f"/api/sessions/{log.id}") is None
    assert not (tmp_path / "state").exists()


def test_the_example_in_the_manual_loads(config_file, home):
    manual = (Path(__file__).parent.parent / "docs/reference.md").read_text(encoding="utf-8")
    path = config_file(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    for folder in (home / ".claude/projects", home / "ci-logs"):
        folder.mkdir(parents=True)
    (rules := path.parent / "team.yaml").touch()
    assert loaded().rules == str(rules)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems encode file names the same way in every locale")
def test_a_path_that_the_locale_cannot_encode_is_explained(config_file, logs):
    config_file("rules = 'règles.yaml'")
    result = run("check", logs, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert "rules: the locale cannot encode this path" in result.stderr
