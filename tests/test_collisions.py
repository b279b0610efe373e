"""Two live sessions that change one file."""

from tests.support.codex import CodexLog
from tests.support.reading import indexed
from tests.test_turns import ago, begun, write
from viewer.model.status import Presence
from viewer.status.queue import queue_of


def writer(logs, path, minutes=5, **options):
    """It changed the file that long ago, and is still at work."""
    log = begun(logs, minutes=minutes, **options)
    write(log, path)
    log.say("Going on.", stop="tool_use", at=minutes * 60 - 30)
    return log


def collisions(logs, presence=None):
    with indexed(logs) as store:
        store.sessions.set_presence(presence or {})
        return {one.path: ({s.id for s in one.sessions}, one.certain) for one in queue_of(store).collisions}


def test_changes_by_two_sessions_collide_whoever_made_them_and_however_the_file_is_named(logs):
    first, second = writer(logs, "cart.py"), begun(logs, cwd="/work")
    write(second.child("a"), "/work/shop/cart.py")
    (codex := CodexLog(logs)).start = ago(5)
    codex.prompt("Go")
    patch = "*** Begin Patch\n*** Update File: cart.py\n@@\n-one\n+two\n*** End Patch"
    codex.output(codex.call("apply_patch", patch), "Success. Updated the following files:\nM cart.py")
    early, late = writer(logs, "tax.py", 45), writer(logs, "tax.py", 20)
    edits, runs = writer(logs, "notes.md"), begun(logs)
    runs.run("sed -i s/one/two/ notes.md")
    assert collisions(logs) == {
        "/work/shop/cart.py": ({first.id, second.id, codex.id}, True),
        "/work/shop/tax.py": ({early.id, late.id}, True),
        "/work/shop/notes.md": ({edits.id, runs.id}, False),
    }


def test_what_does_not_collide(logs):
    parent = writer(logs, "family.py")
    for child in "ab":
        write(parent.child(child), "family.py")
    for path, minutes in (("apart.py", 40), ("apart.py", 5), ("over.py", 50), ("over.py", 40)):
        writer(logs, path, minutes)
    writer(logs, "worktrees.py", cwd="/work/shop-fix")
    for path in ("worktrees.py", "read.py", "failed.py", "ended.py"):
        writer(logs, path)
    begun(logs).read("read.py")
    write(begun(logs), "failed.py", error=True)
    for _ in range(2):
        begun(logs).run("make > $OUT/log 2> /dev/null; rm *.pyc")
    assert collisions(logs, {writer(logs, "ended.py").id: Presence(alive=False)}) == {}


def test_a_session_that_finished_before_the_other_began_counts_only_while_its_process_runs(logs):
    write(earlier := begun(logs, minutes=15), "cart.py")
    earlier.say("Done.")
    later = writer(logs, "cart.py")
    assert collisions(logs) == {}
    running = {earlier.id: Presence(alive=True, status="idle")}
    assert collisions(logs, running) == {"/work/shop/cart.py": ({earlier.id, later.id}, True)}
