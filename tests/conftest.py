import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis.configuration import set_hypothesis_home_dir

from tests.support.logs import ClaudeLog
from tests.support.processes import Agent
from tests.support.server import Server
from tests.support.webhook import Webhook
from viewer.agents.registry import ADAPTERS

# Even with no example database, Hypothesis writes caches, by default to .hypothesis in the checkout.
set_hypothesis_home_dir(Path(__file__).parent.parent / ".pytest_cache/hypothesis")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests spend about a third of their time waiting for a server."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test may see the logs or settings of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("XDG_", "SESSION_VIEWER_", *(f"{agent.upper()}_" for agent in ADAPTERS))):
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    return folder


@pytest.fixture
def log(logs):
    return ClaudeLog(logs)


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(*arguments, command="serve"):
        servers.append(Server([command, *arguments, "--state-dir", tmp_path / "state"], tmp_path / "errors.txt"))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
        assert "Traceback" not in server.errors.read_text()


@pytest.fixture
def rule_file(tmp_path):
    def write(text, name="rules.yaml"):
        path = tmp_path / "rules" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def agent():
    with closing(Agent()) as running:
        yield running


@pytest.fixture
def webhook(monkeypatch):
    """Starts one. A proxy of whoever runs the tests must not get its requests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    hooks = []
    yield lambda status=200: hooks.append(Webhook(status)) or hooks[-1]
    for hook in hooks:
        hook.close()
