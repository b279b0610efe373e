"""The review of a session: net diffs, tests, and what else was done."""

import difflib
import os
import random
import re
import subprocess

import pytest

from tests.support.codex import CodexLog
from tests.support.copilot import CopilotLog
from tests.support.gemini import GeminiLog
from tests.support.logs import ClaudeLog
from tests.support.reading import SHARED, calls_of, command_json, indexed, needs_shared, session_in
from tests.support.server import run
from viewer.review import file_history
from viewer.review.heredocs import heredocs_in
from viewer.review.report import review_of
from viewer.review.scope import scope_of

FIRST = "".join(f"line number {number}\n" for number in range(1, 41))


def unified(before, after, context=3):
    lines = list(difflib.unified_diff(before.splitlines(True), after.splitlines(True), n=context))[2:]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def structured_patch(before, after):
    """As Claude Code logs it, with two spaces for each leading tab."""
    patch = re.sub(r"(?m)(?<=^[-+ ])\t+", lambda tabs: "  " * len(tabs[0]), unified(before, after))
    parts = re.split(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@\n", patch)[1:]
    hunks = zip(*[iter(parts)] * 3, strict=True)
    return [{"oldStart": int(old), "newStart": int(new), "lines": text.splitlines()} for old, new, text in hunks]


class Project:
    """Files that an agent edits. `detail` is how much of each edit the log holds."""

    def __init__(self, log, **files):
        self.log, self.files = log, {name.replace("_", "."): text for name, text in files.items()}

    def edit(self, name, old, new, detail="original", log=None):
        log, before, path = log or self.log, self.files[name], f"/work/shop/{name}"
        assert before.count(old) == 1
        self.files[name] = before.replace(old, new)
        patch = structured_patch(before, self.files[name])
        result = {"filePath": path, "oldString": old, "newString": new, "structuredPatch": patch}
        result["originalFile"] = before if detail == "original" else None
        call = log.call("Edit", {"file_path": path, "old_string": old, "new_string": new})
        log.result(call, "Updated", **({} if detail == "request" else {"toolUseResult": result}))
        return call

    def write(self, name, content):
        self.files[name] = content
        self.log.result(self.log.call("Write", {"file_path": os.path.join("/work/shop", name), "content": content}))


def reviewed(log, folder, turn=None):
    with indexed(folder) as store:
        session = store.sessions.get(log.id)
        return review_of(store, scope_of(store, session, turn and store.blocks.at_order(log.id, turn)), [str(folder)])


def applied(diff, folder, **files):
    """The files after git has applied the diff."""
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    subprocess.run(
        ["git", "apply", "--unidiff-zero", "--whitespace=nowarn"], input=diff.encode(), cwd=folder, check=True
    )
    return {path.name: path.read_bytes().decode() for path in folder.iterdir()}


def random_edit(rng, text, serial):
    """A run of lines that occurs once, and what replaces it."""
    lines = text.splitlines(True)
    while True:
        start = rng.randrange(len(lines))
        if text.count(old := "".join(lines[start : start + rng.choice([1, 2, 3, 4, 20])])) == 1:
            break
    fresh = [rng.choice(["\n", "}\n", f"\tedit {serial} line {n}\n", f"edit {serial} also {n}\n"]) for n in range(3)]
    if old.count("\n") > 10:
        # Its two ends change, which makes two hunks.
        return old, f"edit {serial} begins\n{old}edit {serial} ends\n"
    return old, "".join([*rng.sample([*fresh, *old.splitlines(True)], rng.randint(0, 3)), f"edit {serial} ends\n"])


@pytest.mark.parametrize("details", [["original"], ["patch"], ["original", "patch"], ["codex"]], ids="+".join)
def test_the_net_diff_of_random_edits_turns_the_first_version_into_the_last(logs, tmp_path, details):
    rng, names = random.Random(str(details)), [f"f{n}" for n in range(int(os.environ.get("FUZZ_ROUNDS", 1)) * 25)]
    log = CodexLog(logs) if details == ["codex"] else ClaudeLog(logs)
    log.prompt("Go")
    first = {name: FIRST.removesuffix(rng.choice(["", "\n"])) for name in names}
    project = Project(log, **first)
    for name in names:
        last = None
        for serial in range(rng.randint(1, 8)):
            before = project.files[name]
            undo = last and rng.random() < 0.25 and before.count(last[1]) == 1
            old, new = last = last[::-1] if undo else random_edit(rng, before, serial)
            if details == ["codex"]:
                project.files[name] = before.replace(old, new)
                change = {"type": "update", "unified_diff": unified(before, project.files[name], context=1)}
                log.event("patch_apply_end", **patched(log, name), changes={f"/work/shop/{name}": change})
            else:
                # With neither the file nor a tab in the edit, a log does not tell tabs from spaces.
                has_tabs = "\t" in before and "\n\t" not in f"\n{old}\n{new}"
                project.edit(name, old, new, "original" if has_tabs else rng.choice(details))
    review = reviewed(log, logs)
    assert [file.caveats for file in review.files if not file.complete] == []
    assert applied("".join(file.diff for file in review.files), tmp_path / "tree", **first) == project.files
    assert {file.name for file in review.unchanged} == {name for name in names if first[name] == project.files[name]}


def test_an_edit_in_several_places_keeps_its_first_hunk(log, logs):
    Project(log, a=FIRST).edit("a", FIRST, FIRST.replace("number 3\n", "three\n").replace("number 30", "thirty"))
    ((diff,),) = [call["diffs"] for call in calls_of(session_in(logs))]
    assert (diff["added"], diff["text"].count("@@ -"), reviewed(log, logs).added) == (2, 2, 2)


def test_a_turn_keeps_a_call_that_is_dated_before_its_prompt(log, logs):
    log.prompt("Go", at=100)
    log.run("pytest", "1 passed in 0.1s", at=50)
    with indexed(logs) as store:
        session = store.sessions.get(log.id)
        scope = scope_of(store, session, store.blocks.at_order(log.id, session.last_order))
        assert (scope.prompt.text, review_of(store, scope, []).tests.result) == ("Go", "passed")


def patched(log, name, body="@@\n-a\n+b"):
    call = log.call("apply_patch", f"*** Begin Patch\n*** Update File: {name}\n{body}\n*** End Patch")
    return {"call_id": call, "success": True, "status": "completed"}


def test_edits_with_no_line_numbers_are_composed_and_placed_once_the_file_is_seen(log, logs, tmp_path):
    log.prompt("Go")
    project = Project(log, a=FIRST, b=FIRST)
    for name in "ab":
        project.edit(name, "line number 30\n", "the first attempt\nand its helper\n", "request")
        project.edit(name, "number 5\n", "five\n", "request")
        project.edit(name, "line number 29\nthe first attempt\n", "the second attempt\n", "request")
        project.edit(name, "its helper", "its aide", "request")
    project.edit("b", "line number 17\n", "")
    a, b = reviewed(log, logs).files
    hunks = "@@\n-line number 29\n-line number 30\n+the second attempt\n+and its aide\n@@\n-number 5\n+five\n"
    assert (a.diff, a.complete) == (f"diff --git a/a b/a\n--- a/a\n+++ b/a\n{hunks}", True)
    assert (applied(b.diff, tmp_path / "tree", b=FIRST), b.complete) == ({"b": project.files["b"]}, True)


def test_a_diff_that_may_not_be_all_says_why(log, logs):
    log.prompt("Go")
    names = ("sed", "outside", "misfit", "stashed", "confirmed", "shared", "replaced", "removed", "pending")
    project = Project(log, **dict.fromkeys(names, FIRST))
    project.edit("stashed", "number 3\n", "three\n")
    project.edit("confirmed", "number 3\n", "three\n")
    log.run("git stash && make && git stash pop")
    project.edit("confirmed", "number 4\n", "four\n")
    for name in ("sed", "outside", "misfit", "shared", "removed"):
        project.edit(name, "number 3\n", "three\n", "patch" if name in ("misfit", "removed") else "original")
    other = ClaudeLog(logs)
    other.seconds = log.seconds
    Project(other, shared=FIRST).edit("shared", "number 9\n", "nine\n")
    log.run("sed -i s/a/b/ sed; echo x > made; rm removed")
    for name in ("outside", "misfit"):
        project.files[name] = project.files[name].replace("number 2\n", "by hand\n")
    for name in ("outside", "misfit", "shared"):
        project.edit(name, "number 4\n", "four\n", "patch" if name == "misfit" else "original")
    log.read("/work/shop/replaced")
    project.write("replaced", "new\n")
    log.call("Edit", {"file_path": "/work/shop/pending", "old_string": "a", "new_string": "b"})
    files = {file.name: file for file in reviewed(log, logs).files}
    assert {name: [caveat.text for caveat in file.caveats] for name, file in files.items()} == {
        "confirmed": [],
        "made": [file_history.BY_COMMAND],
        "misfit": [file_history.MISFIT],
        "outside": [file_history.OUTSIDE],
        "pending": [file_history.NO_RESULT],
        "removed": [file_history.DELETED_UNSEEN],
        "replaced": [file_history.OVERWRITTEN],
        "sed": [file_history.BY_COMMAND],
        "shared": [file_history.BY_OTHER_SESSION],
        "stashed": [file_history.MAYBE_BY_COMMAND],
    }
    assert ("+line by hand" in files["outside"].diff, files["misfit"].diff.count("--- a/")) == (True, 2)


def test_moves_empty_files_and_here_documents_are_in_a_diff_that_git_applies(log, logs, tmp_path):
    log.prompt("Go")
    first = dict.fromkeys(("moved", "edited", "longer", "replaced"), FIRST)
    project = Project(log, **first)
    for name in ("edited", "longer", "replaced"):
        project.edit(name, "number 3\n", "three\n")
    log.run("mv moved there && git mv edited here")
    project.write("empty", "")
    log.run("cd . && cat >> longer <<'E'\nif $x\n\tend\nE\ncat <<E > replaced\nshort\nE\nmake")
    files, edited = reviewed(log, logs).files, project.files["edited"]
    assert [file.caveats for file in files if not file.complete] == []
    assert applied("".join(file.diff for file in files), tmp_path / "tree", **first) == {
        "there": FIRST,
        "here": edited,
        "empty": "",
        "longer": f"{edited}if $x\n\tend\n",
        "replaced": "short\n",
    }


def test_a_here_document_is_shown_only_if_it_is_what_the_file_holds(log, logs):
    log.prompt("Go")
    log.run("tee plain > /dev/null <<'E'\na\nE")
    Project(log, partial=FIRST).edit("partial", "number 3\n", "", "patch")
    log.run("cat >> partial <<E\na\nE")
    log.run("cat > expanded <<E\n$a\nE")
    log.run("test -f maybe || true; cat > maybe <<E\na\nE")
    log.run("cat > twice <<E\na\nE\nsed -i s/a/b/ twice")
    log.run("cat > refused <<E\na\nE\nls", "bash: refused: Permission denied")
    assert {file.name: (file.added, file.caveats[0].text) for file in reviewed(log, logs).files} == {
        "plain": (1, file_history.MAYBE_NEW),
        "partial": (1, file_history.BY_COMMAND),
        **dict.fromkeys(("expanded", "maybe", "twice", "refused"), (0, file_history.BY_COMMAND)),
    }


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("python - <<'E'\np = Path('a')\np.write_text(p.read_text().upper())\nE", file_history.BY_COMMAND),
        ("python - <<'E'\nfor p in paths:\n    open(p, 'w').write('')\nE", file_history.MAYBE_BY_COMMAND),
        ("grep -rl old . | xargs sed -i s/old/new/", file_history.MAYBE_BY_COMMAND),
    ],
)
def test_an_edit_by_a_script_makes_the_diff_incomplete(log, logs, command, reason):
    log.prompt("Go")
    Project(log, a=FIRST).edit("a", "number 3\n", "three\n")
    log.run("pytest", "1 passed in 0.1s")
    log.run(command)
    review = reviewed(log, logs)
    assert [caveat.text for caveat in review.files[0].caveats] == [reason]
    assert not review.tests.passed_after_last_edit


def test_a_move_is_followed_when_the_folder_is_only_in_a_file_beside_the_log(logs):
    log = GeminiLog(logs)
    (logs / "shop/.project_root").write_text("/work/shop")
    log.message("user", "Go")
    log.call("run_shell_command", {"command": "mv a.py b.py"}, "success", output="")
    assert [(file.path, file.status) for file in reviewed(log, logs).files] == [("/work/shop/b.py", "moved")]


def test_a_file_that_copilot_creates_is_added(logs):
    (log := CopilotLog(logs)).prompt("Go")
    detail = "\ndiff --git a/a b/a\ncreate file mode 100644\n--- a/dev/null\n+++ b/a\n@@ -1,0 +1,1 @@\n+new\n"
    call = log.call("create", {"path": "/work/shop/a", "file_text": "new\n"})
    log.result(call, "", result={"content": "Created", "detailedContent": detail})
    assert [(file.status, file.added, file.complete) for file in reviewed(log, logs).files] == [("added", 1, True)]


def test_a_line_of_unended_here_documents_is_read_in_linear_time():
    """At this size, quadratic work would not end."""
    assert heredocs_in("<<E " * 500_000) == {}


def busy_session(log):
    project = Project(log, cart_py=FIRST, undone_py=FIRST, old_py=FIRST)
    log.prompt("Fix the <b>discount</b>")
    log.say("The share is subtracted as an amount.", stop="tool_use")
    project.edit("cart.py", "line number 3\n", 'DB_PASSWORD="hunter2-Xk91z"\n')
    for failure in ("String not found", "The user doesn't want to proceed"):
        edit = {"file_path": "/work/shop/never.py", "old_string": "a", "new_string": "b"}
        log.result(log.call("Edit", edit), failure, error=True)
    project.edit("undone.py", "number 3\n", "three\n")
    project.edit("undone.py", "three\n", "number 3\n")
    project.write("/tmp/probe.py", "print(1)\n")
    project.write("repro.py", "print(2)\n")
    log.run("rm repro.py && pip install requests")
    log.run("pytest -q 2>&1 | tail -5", "2 failed, 3 passed in 0.1s")
    log.say("Two tests still fail.")
    log.prompt("Go on")
    task = log.call("Agent", {"description": "Fix", "prompt": "Fix the rest"})
    (helper := log.child("a1", toolUseId=task)).prompt("Fix the rest")
    project.edit("cart.py", "line number 30\n", "thirty\n", log=helper)
    log.seconds = helper.seconds
    log.result(task, "Done")
    project.edit("old.py", "number 3\n", "three\n")
    log.run("git mv old.py new.py")
    log.run("pytest -q > /tmp/out; tail /tmp/out", "5 passed in 0.1s")
    log.run("git commit -am Fix && git push", "[fix 1a2b3c4] Fix\n   1111111..1a2b3c4  fix -> fix")
    log.run("gh pr create --fill", "https://example.com/shop/pull/7")
    todos = [{"content": "Fix", "status": "completed"}, {"content": "Document it", "status": "pending"}]
    log.result(log.call("TodoWrite", {"todos": todos}))
    log.say("All tests **pass**. The password is hunter2-Xk91z. <img src=x>")
    return project


def test_the_page_the_api_and_the_command_give_the_same_review(serve, log, logs):
    project = busy_session(log)
    server = serve(logs).searchable(2)
    review = server.get(f"/api/sessions/{log.id}/review")
    assert review == command_json("review", logs)
    files = [
        (file["path"], file["status"], file["added"], file["removed"], file["complete"]) for file in review["files"]
    ]
    assert files == [("/work/shop/cart.py", "changed", 2, 2, True), ("/work/shop/new.py", "moved", 1, 1, True)]
    assert [hunk["calls"][0]["session"] for hunk in review["files"][0]["hunks"]] == [log.id, f"{log.id}-a1"]
    assert [file["path"] for file in review["temporary"]] == [f"/{name}" for name in TEMPORARY]
    assert review["unchanged"] == ["/work/shop/undone.py"]
    assert [(action["kind"], action["result"] or action["command"]) for action in review["actions"]] == [
        ("install", "pip install requests"),
        ("commit", "[fix 1a2b3c4] Fix"),
        ("push", "1111111..1a2b3c4 fix -> fix"),
        ("pull_request", "https://example.com/shop/pull/7"),
    ]
    assert (review["tests"]["result"], review["tests"]["edits_since"]) == ("passed", 0)
    assert [step["text"] for step in review["todos"]] == ["Document it"]

    first_edit = review["files"][0]["hunks"][0]["calls"][0]["block"]
    turn = server.get(f"/api/sessions/{log.id}/review", turn=first_edit)
    assert ([file["added"] for file in turn["files"]], turn["tests"]["result"]) == ([1], "failed")
    assert (turn["closing"], turn["todos"]) == ("Two tests still fail.", [])

    markdown = server.http.get(f"/sessions/{log.id}/review.md").text
    printed = run("review", logs, "--require-tests")
    assert (printed.stdout.strip(), printed.returncode) == (markdown.strip(), 0)
    assert "2 files changed, +3 −3; last test run: 5 passed; no edit since." in markdown
    pages = [server.http.get(f"/sessions/{log.id}/review", params={"view": view}).text for view in ("unified", "split")]
    for text in (markdown, *pages):
        assert "hunter2" not in text
        assert "Document it" in text
    for page in pages:
        assert "The share is subtracted" in page
        assert "<b>discount" not in page
        assert "<img src=x" not in page

    project.edit("cart.py", "thirty\n", "30\n")
    refused = run("review", logs, "--require-tests", "--diff")
    assert (refused.returncode, "5 passed; 1 edit since" in refused.stderr, "\n+30\n" in refused.stdout) == (
        1,
        True,
        True,
    )


TEMPORARY = ("tmp/out", "tmp/probe.py", "work/shop/repro.py")


@pytest.mark.parametrize(
    ("commands", "words", "passes"),
    [
        ([], "no test run", False),
        ([("sed -i s/a/b/ a.py && pytest", "1 passed in 0.1s")], "last test run: 1 passed; no edit since", True),
        ([("pytest && sed -i s/a/b/ a.py", "1 passed in 0.1s")], "last test run: 1 passed; 1 edit since", False),
        ([("git stash && pytest; git stash pop", "1 passed in 0.1s")], "last test run: 1 passed; 1 edit since", False),
        ([("pytest | head -1", "=")], "last test run: test result not shown; no edit since", False),
        (
            [("pytest a | cat", "1 failed in 0.1s"), ("pytest b", "1 passed in 0.1s")],
            "last test run: 1 passed; no edit since; 1 other test command failed",
            False,
        ),
    ],
)
def test_tests_count_only_if_they_passed_after_the_last_edit(log, logs, commands, words, passes):
    log.prompt("Go")
    for command, output in commands:
        log.run(command, output)
    tests = reviewed(log, logs).tests
    assert (str(tests), tests.passed_after_last_edit) == (words, passes)


@needs_shared
def test_a_real_sessions_eighteen_edits_of_one_file_are_one_diff():
    review = command_json("review", next((SHARED / "logs").rglob("ffb41e2c*.jsonl")))
    assert (len(review["files"]), len(review["temporary"])) == (4, 8)
    assert all(file["complete"] for file in review["files"])
