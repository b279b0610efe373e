"""Grouping sessions into projects, their labels, and the project filter."""

import html
import random
import re
from collections import Counter
from contextlib import closing

import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.logs import ClaudeLog
from tests.support.reading import read_a_batch, sessions_in, tailing
from tests.support.server import run, until
from viewer.follow.files import scan
from viewer.indexer.pipeline import Pipeline
from viewer.store.connections import temporary_store

SHOP, BLOG = "git@example.com:acme/shop.git", "https://example.com/acme/blog"
REPOSITORY, PLAIN = "main", "HEAD"


def session_at(logs, folder, evidence=REPOSITORY):
    """A Claude Code session on a branch or, if the evidence is a remote, a Codex session."""
    if evidence in (REPOSITORY, PLAIN):
        log = ClaudeLog(logs, cwd=folder, gitBranch=evidence)
    else:
        log = CodexLog(logs, cwd=folder, git={"branch": "main", "repository_url": evidence})
    log.prompt("Find the needle")
    return log


# Each row is a session's folder, what its log says about Git, and its project.
CASES = {
    "worktrees near the main checkout": [
        ("/work/shop/.claude/worktrees/228", REPOSITORY, "shop"),
        ("/work/shop/.claude/worktrees/229/build/cwd", REPOSITORY, "shop"),
        ("/work/shop/.claude/worktrees/a/.claude/worktrees/b", REPOSITORY, "shop"),
        ("/work/shop/.gemini/worktrees/fix", PLAIN, "shop"),
        ("/work/shop/.worktrees/fix", REPOSITORY, "shop"),
        ("/work/shop-worktrees/fix", REPOSITORY, "shop"),
        ("/work/shop.worktrees/fix", REPOSITORY, "shop"),
        ("/work/shop/docs", PLAIN, "shop"),
        ("/work/git-worktrees/other", REPOSITORY, "other"),
        ("/work/worktrees", REPOSITORY, "worktrees"),
    ],
    "central worktrees join the only project of that name": [
        ("/home/me/code/shop", REPOSITORY, "me/code/shop"),
        ("/home/me/.codex/worktrees/a1b2/shop", SHOP, "me/code/shop"),
        ("/home/me/.codex/worktrees/c3d4/shop/api", SHOP, "me/code/shop"),
        ("/home/me/.cursor/worktrees/shop/xyz", REPOSITORY, "me/code/shop"),
        ("/home/me/.claude-worktrees/shop/calm-fox", REPOSITORY, "me/code/shop"),
        ("/home/me/conductor/workspaces/shop/oslo", REPOSITORY, "me/code/shop"),
        ("/home/you/code/shop", REPOSITORY, "you/code/shop"),
    ],
    "central worktrees do not choose between two projects": [
        ("/home/me/a/shop", REPOSITORY, "a/shop"),
        ("/home/me/b/shop", REPOSITORY, "b/shop"),
        ("/home/me/.codex/worktrees/a1b2/shop", REPOSITORY, "a1b2/shop"),
        ("/home/me/.codex/worktrees/c3d4/shop", REPOSITORY, "a1b2/shop"),
    ],
    "central worktrees of two remotes with one name": [
        ("/data/me/shop", REPOSITORY, "me/shop"),
        ("/data/me/.codex/worktrees/a1b2/shop", SHOP, "acme/shop"),
        ("/data/me/.codex/worktrees/c3d4/shop", "git@example.com:rival/shop", "rival/shop"),
    ],
    "central worktrees without a main checkout": [
        ("/Users/me/.tool/worktrees/new-theme", BLOG, "blog"),
        ("/Users/me/.tool/worktrees/blog/typos", REPOSITORY, "blog"),
    ],
    "one remote in any form": [
        ("/work/shop", SHOP, "shop"),
        ("/work/shop", REPOSITORY, "shop"),
        ("/work/shop-hotfix", "https://me:password@example.com/Acme/shop/", "shop"),
        ("/work/shop-hotfix/api", REPOSITORY, "shop"),
        ("/w/copy", "ssh://git@example.com:22/acme/shop.git", "shop"),
        ("/work/one", "../origin", "one"),
        ("/work/two", "../origin", "two"),
    ],
    "a fork in the same folder": [
        ("/work/shop", SHOP, "shop"),
        ("/work/shop", "git@example.com:me/shop.git", "shop"),
        ("/work/shop", REPOSITORY, "shop"),
    ],
    "containers with one folder for different repositories": [
        ("/work/shop", SHOP, "shop"),
        ("/workspace", SHOP, "shop"),
        ("/workspace", BLOG, "blog"),
        ("/workspace", REPOSITORY, "workspace"),
    ],
    "sub-folders and nested repositories": [
        ("/work/shop", REPOSITORY, "shop"),
        ("/work/shop/packages/api", SHOP, "shop"),
        ("/work/shop/packages/api/src", REPOSITORY, "shop"),
        ("/work/shop/blog", BLOG, "blog"),
        ("/work/shop/blog/posts", REPOSITORY, "blog"),
        ("/work/shop/vendor/theme", "git@example.com:other/colours", "theme"),
        ("/work/shopping", REPOSITORY, "shopping"),
    ],
    "folders that hold unrelated projects": [
        ("/", REPOSITORY, "/"),
        ("/tmp", REPOSITORY, "tmp"),
        ("/tmp/try", PLAIN, "try"),
        ("/home/me", REPOSITORY, "me"),
        ("/home/me/code", REPOSITORY, "code"),
        ("/home/me/code/shop", REPOSITORY, "shop"),
        ("/home/me/clients", PLAIN, "clients"),
        ("/home/me/clients/acme", REPOSITORY, "acme"),
        ("/home/me/clients/notes", PLAIN, "notes"),
    ],
    "Windows": [
        ("C:\\", REPOSITORY, "C:"),
        ("C:\\Users\\me", REPOSITORY, "me"),
        ("C:\\Users\\me\\Shop", REPOSITORY, "me/Shop"),
        ("c:/users/me/shop/api/", REPOSITORY, "me/Shop"),
        ("\\\\?\\C:\\Users\\me\\Shop\\.claude\\worktrees\\fix", REPOSITORY, "me/Shop"),
        ("C:\\Users\\me\\.codex\\worktrees\\a1b2\\blog", BLOG, "blog"),
        ("D:\\blog", REPOSITORY, "blog"),
        ("\\\\server\\share\\shop", REPOSITORY, "share/shop"),
    ],
    "labels": [
        ("/work/api", REPOSITORY, "/work/api"),
        ("/old/work/api", REPOSITORY, "old/work/api"),
        ("/home/me/oss/API", REPOSITORY, "oss/API"),
        ("/home/me/oss/web", REPOSITORY, "web"),
    ],
}


@pytest.mark.parametrize("rows", CASES.values(), ids=CASES)
def test_folders_are_grouped_and_labelled_in_any_order(logs, tmp_path, rows):
    expected = {}
    with tailing(logs, tmp_path / "state") as tail:
        for folder, evidence, project in random.Random(0).sample(rows, len(rows)):
            expected[session_at(logs, folder, evidence).id] = (folder, project)
            tail.look()
        assert {one.id: (one.cwd, one.project) for one in tail.store.sessions.latest()} == expected
    assert {id: (one["cwd"], one["project"]) for id, one in sessions_in(logs).items()} == expected


def test_a_branch_in_a_folder_that_was_entered_later_says_nothing_of_the_first(logs):
    outer, inner = session_at(logs, "/work/clients", PLAIN), session_at(logs, "/work/clients/acme")
    outer.prompt("Go on", cwd="/work/clients/acme", gitBranch="main")
    assert sessions_in(logs)[inner.id]["project"] == "acme"


@pytest.mark.parametrize(("entry", "project"), [("├───.git/...", "shop"), ("│   └───.git/...", "api")])
def test_gemini_names_its_folder_and_shows_a_repository_in_its_context(logs, entry, project):
    top, below, unknown = GeminiLog(logs), session_at(logs, "/work/shop/api"), GeminiLog(logs)
    listing = f"/work/shop/\n├───.gitignore\n├───lib/\n{entry}\n└───api/\n\n/work/other/\n└───.git/...\n"
    top.message("user", f"<session_context>\n- **Workspace Directories:**\n  - /work/shop\n\n{listing}")
    unknown.message("user", "What does this mean? **Workspace Directories:**\n  - /work/blog")
    found = sessions_in(logs)
    assert [found[log.id]["project"] for log in (top, below, unknown)] == ["shop", project, None]


def test_projects_follow_logs_that_come_and_go(logs, tmp_path):
    parent = ClaudeLog(logs, cwd="/work/shop")
    child = parent.child("a1")
    child.prompt("Look around", cwd="/tmp/scratch")
    with tailing(logs, tmp_path / "state") as tail:

        def labels():
            tail.look()
            return tail.store.sessions.get(child.id).project, [one.label for one in tail.store.projects.all()]

        assert labels() == ("scratch", ["scratch"])
        parent.prompt("Begin")
        assert labels() == ("shop", ["shop"])
        other = session_at(logs, "/old/shop")
        assert labels() == ("work/shop", ["old/shop", "work/shop"])
        other.path.unlink()
        tail.restart()
        assert labels() == ("shop", ["shop"])


def options(page, name):
    select = re.search(rf'<select name="{name}".*?</select>', page, re.DOTALL)[0]
    return {html.unescape(text): html.unescape(value) for value, text in re.findall(r'value="([^"]+)">(.*?)<', select)}


def test_the_filters_give_whole_projects_and_still_take_folders(serve, logs):
    folders = ["/work/shop", "/work/shop/api", "/work/shop/.claude/worktrees/228", "/work/api", "/a/Été", "/b/Été"]
    shop, shop_api, worktree, api, first, second = (session_at(logs, folder) for folder in folders)
    child = shop.child("a1")
    child.prompt("Another needle", cwd="/tmp/agent-a1")
    server = serve(logs).searchable(7)

    def found(project):
        return {one["session"] for one in server.get("/api/search", q="needle", project=project)["results"]}

    def listed(project):
        return {one["session"]["id"] for one in server.get("/api/history", project=project)["history"]}

    offered = options(server.http.get("/history").text, "project")
    assert offered == options(server.http.get("/search").text, "project")
    assert list(offered) == ["a/Été", "api", "b/Été", "shop"]
    assert found(offered["shop"]) == found("/WORK/shop/") == {shop.id, shop_api.id, worktree.id, child.id}
    assert listed(offered["shop"]) == {shop.id, shop_api.id, worktree.id}
    assert found(offered["api"]) == listed(offered["api"]) == {api.id}
    assert found("API") == listed("api") == {api.id, shop_api.id}
    assert found("228") == listed(folders[2]) == {worktree.id}
    assert found("agent-a1") == {child.id}
    assert (listed("A/éTÉ"), listed("été"), listed("work")) == ({first.id}, {first.id, second.id}, set())
    by_project = server.get("/api/history", sort="project")["history"]
    assert [one["session"]["project"] for one in by_project] == ["a/Été", "api", "b/Été", "shop", "shop", "shop"]


def test_every_choice_gives_sessions_whatever_the_folder_is_called(serve, logs):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    folders = ["/", "C:\\", "/work/end ", '/work/<a "b">', "/work/in\u200bvisible", f"/work/{secret}", "/x" * 5000]
    for folder in folders:
        session_at(logs, folder, PLAIN)
    server = serve(logs).searchable(len(folders))
    page = server.http.get("/history").text
    values = re.findall(r'<option value="([^"]+)"', re.search(r'name="project".*?</select>', page, re.DOTALL)[0])
    totals = [server.get("/api/history", project=html.unescape(value))["total"] for value in values]
    assert totals == [1] * len(folders)
    assert secret not in page
    assert re.findall(r'<option value="(claude|codex|gemini)"', page) == ["claude"]


def test_pages_and_the_command_name_the_project_and_the_folder(serve, logs, tmp_path):
    log = session_at(logs, "/home/me/.codex/worktrees/a1b2/shop/api", SHOP)
    session_at(logs, "/home/me/storefront", SHOP)
    server = serve(logs).searchable(2)
    for path in ("/", f"/sessions/{log.id}", "/history", "/search?q=needle", "/switcher?q=storefront"):
        until(lambda path=path: "storefront (api)" in server.http.get(path).text)
    printed = run("search", "needle", logs, "--project", "storefront", "--state-dir", tmp_path / "state").stdout
    assert " · storefront (api) · " in printed


def test_indexing_is_linear_and_a_line_costs_the_same_among_many_projects(tmp_path):
    def steps_with(sessions):
        folder, steps = tmp_path / str(sessions), Counter()
        written = [session_at(folder, f"/work/project{number}") for number in range(sessions)]
        with closing((store := temporary_store()).db):
            pipeline = Pipeline(store, None)
            pipeline.begin(scan([str(folder)]).files)
            store.db.set_progress_handler(lambda: steps.update(["backlog"]), 10)
            while pipeline.pending:
                read_a_batch(pipeline, min(pipeline.pending))
            assert len(store.projects.all()) == sessions
            written[0].say("Found it.")
            pipeline.notice(scan([str(folder)]).files)
            store.db.set_progress_handler(lambda: steps.update(["line"]), 1)
            read_a_batch(pipeline, written[0].id)
        return steps

    few, many = steps_with(100), steps_with(400)
    assert many["backlog"] < 4.4 * few["backlog"]
    assert many["line"] < 1.05 * few["line"]
