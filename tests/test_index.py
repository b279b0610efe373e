"""The index's files: when they are kept, and when they go."""

import os
import time

from tests.support.server import run
from viewer.store.index import path_for


def test_an_index_that_nobody_has_used_for_a_month_is_deleted(serve, logs, log, tmp_path):
    log.prompt("An apple")
    state, folders = tmp_path / "state", {name: tmp_path / name for name in ("unused", "recent", "open")}
    for folder in folders.values():
        folder.mkdir()
        assert run("search", "apple", folder, "--state-dir", state).returncode == 0
    serve(folders["open"])
    names = {name: path_for(state, [str(folder)]).stem for name, folder in folders.items()}
    for name, days in (("unused", 31), ("recent", 29), ("open", 31)):
        for path in (state / "indexes").glob(f"{names[name]}.*"):
            os.utime(path, (time.time() - days * 86400,) * 2)
    serve(logs).session(log.id)
    left = {path.name.partition(".")[0] for path in (state / "indexes").iterdir()}
    assert left == {names["recent"], names["open"], path_for(state, [str(logs)]).stem}


def test_a_new_release_keeps_the_index(serve, logs, log, tmp_path, monkeypatch):
    log.prompt("An apple")
    server = serve(logs).searchable(1)
    cursor = server.cursor(log.id)
    server.kill()
    (tmp_path / "sitecustomize.py").write_text("import viewer.version\nviewer.version.__version__ = '99.0'\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    server.start()
    assert server.searchable(1).get("/api/health")["version"] == "99.0"
    assert server.cursor(log.id) == cursor
