"""Writing a scratchpad, and rendering it within a budget."""

import errno
import fcntl
import hashlib
import itertools
import json
import os
import random
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fuzz import examples
from tests.support.logs import ClaudeLog, Log
from tests.support.reading import SHARED, needs_shared
from tests.support.server import run
from viewer.api import add_to_scratchpad, scratchpad_text
from viewer.limits import SCRATCHPAD_FILE_BYTES
from viewer.scratchpad import format
from viewer.scratchpad import writer as writer_module
from viewer.scratchpad.memory import BLOCKS, JOURNAL, MARKDOWN, Memory, ScratchpadError
from viewer.scratchpad.writer import append_block


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project/.scratchpad/memory").mkdir(parents=True)
    return tmp_path / "project/.scratchpad"


def held(folder):
    return [block["content"] for block in Memory(folder).read().blocks]


def journal(folder):
    return [json.loads(line) for line in (folder / "memory" / JOURNAL).read_bytes().splitlines()]


def files(folder):
    return {
        path.name: path.read_bytes()
        for path in (folder / "memory").iterdir()
        if path.is_file() and path.suffix != ".lock"
    }


def test_a_scratchpad_at_both_caps_is_shown_whole(folder):
    for digit in "0123456789":
        add_to_scratchpad(digit * 6_000, folder)
    text = scratchpad_text(folder)
    assert all(digit * 6_000 in text for digit in "0123456789")


def test_the_oldest_block_goes_and_is_journalled_first(folder):
    for number in range(11):
        append_block(folder, f"note {number}")
    assert held(folder) == [f"note {number}" for number in range(1, 11)]
    evicted, appended = journal(folder)[-2:]
    assert (evicted["type"], evicted["evicted_block_content"]) == ("block_evicted", "note 0")
    assert (appended["type"], appended["block"]["content"]) == ("block_appended", "note 10")


@pytest.mark.parametrize(("sizes", "kept"), [([30_000, 30_000], 2), ([30_000, 30_001], 1), ([5, 5, 70_000], 1)])
def test_the_cap_counts_characters_and_spares_the_newest(folder, sizes, kept):
    for size in sizes:
        append_block(folder, "🍰" * size)
    assert [len(content) for content in held(folder)] == sizes[-kept:]


def test_with_an_unwritable_journal_nothing_changes(folder):
    for number in range(10):
        append_block(folder, f"note {number}")
    (folder / "memory" / JOURNAL).unlink()
    (folder / "memory" / JOURNAL).mkdir()
    before = files(folder)
    with pytest.raises(ScratchpadError, match=JOURNAL):
        append_block(folder, "one too many")
    assert files(folder) == before


@contextmanager
def file_size_limit(size):
    """A write that would make any file larger stops short and then fails, as on a full disk."""
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


@pytest.mark.parametrize("earlier", [0, 3, 12], ids=["first block", "no eviction", "eviction"])
def test_wherever_the_disk_fills_up_nothing_changes(folder, earlier):
    for number in range(earlier):
        append_block(folder, f"note {number} " * 20)
    before, failures = files(folder), 0
    # The limit stops the write of a file, then of the eviction's row, and then of the new block's row.
    for limit in itertools.chain([0, 100], itertools.count(len(before.get(JOURNAL, b"")), 50)):
        try:
            with file_size_limit(limit):
                append_block(folder, "new " * 50)
            break
        except ScratchpadError:
            failures += 1
            assert files(folder) == before
    assert failures > 3
    assert held(folder)[-1] == journal(folder)[-1]["block"]["content"] == "new " * 50


def fail_to_replace(monkeypatch, name, first=lambda: None):
    replace = Path.replace

    def failing(source, target):
        if target.name != name:
            return replace(source, target)
        first()
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(Path, "replace", failing)


@pytest.mark.parametrize("earlier", [0, 10])
@pytest.mark.parametrize("name", [BLOCKS, MARKDOWN])
def test_a_failed_rename_undoes_the_steps_before_it(folder, monkeypatch, name, earlier):
    for number in range(earlier):
        append_block(folder, f"note {number}")
    before = files(folder)
    fail_to_replace(monkeypatch, name)
    with pytest.raises(ScratchpadError, match=os.strerror(errno.EIO)):
        append_block(folder, "new")
    assert files(folder) == before


def test_undoing_spares_a_row_that_ouroboros_appended_meanwhile(folder, monkeypatch):
    for number in range(10):
        append_block(folder, f"note {number}")
    fail_to_replace(monkeypatch, BLOCKS, lambda: Log(folder / "memory" / JOURNAL).raw({"type": "theirs"}))
    with pytest.raises(ScratchpadError):
        append_block(folder, "new")
    assert (journal(folder)[-1], held(folder)[0]) == ({"type": "theirs"}, "note 0")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [(BLOCKS, "[{", "corrupt"), (BLOCKS, "{}", "corrupt"), (BLOCKS, "[1]", "corrupt"), (MARKDOWN, "notes", "flat")],
)
def test_what_cannot_be_added_to_is_never_overwritten(folder, name, content, cause):
    (folder / "memory" / name).write_text(content)
    result = run("scratchpad", "add", "new", "--dir", folder)
    assert (result.returncode, files(folder)) == (2, {name: content.encode()})
    assert cause in result.stderr


FILLERS = ["word ", "🍰", "\n---\n", "⚠️ [budget gap: 9 oldest block(s)", "### [x — y]\n"]
ANY_BLOCK = st.builds(
    lambda minute, filler, times: {"ts": f"2026-01-01T10:{minute:02}:00", "content": filler * times},
    st.integers(0, 59),
    st.sampled_from(FILLERS),
    st.integers(0, 59),
)


@examples(5)
@given(st.lists(ANY_BLOCK, min_size=1, max_size=12))
def test_any_budget_keeps_the_newest_whole_blocks_that_fit(blocks):
    text = format.render(blocks, format.Style())
    sizes = [len(format.render(blocks[-count:], format.Style())) for count in range(1, len(blocks) + 1)]
    for budget in {0, *sizes, *(size - 1 for size in sizes)}:
        section = format.within_budget(text, blocks, budget, format.Style())
        kept = max(1, sum(size <= budget for size in sizes))
        if len(text) <= budget:
            assert (section.body, section.gap, section.partial) == (text, None, False)
        else:
            assert section.body == format.render(blocks[-kept:], format.Style()) + section.gap.marker
            assert (section.gap.omitted, section.partial) == (len(blocks) - kept, True)


def test_add_and_show(folder):
    assert run("scratchpad", "add", "first", "--source", "me", cwd=folder.parent).returncode == 0
    assert run("scratchpad", "--dir", folder, "add", input="second é\n").returncode == 0
    header, body = run("scratchpad", "show", "--dir", folder).stdout.split("\n\n", 1)
    assert "already loaded" in header
    assert body == (folder / "memory" / MARKDOWN).read_text(encoding="utf-8")
    assert body.index("second é") < body.index("— me]\nfirst")
    trimmed = run("scratchpad", "show", "--dir", folder, "--budget", 10).stdout
    minute = Memory(folder).read().blocks[0]["ts"][:16]
    assert "PARTIAL" in trimmed
    assert f"1 oldest block(s) ({minute}..{minute}) omitted" in trimmed
    assert "path='memory/scratchpad.md'" in trimmed.splitlines()[-1]
    assert "budget gap" not in "".join(data.decode() for data in files(folder).values())


def test_a_flat_scratchpad_is_shown_unchanged(folder):
    (folder / "memory" / MARKDOWN).write_text("old notes " * 50)
    assert Memory(folder).read().generation == "flat"
    assert Memory(folder).read().section(10)[1:] == ("old notes " * 50, None)


def test_a_session_shows_its_working_directorys_scratchpad(serve, logs, folder):
    log = ClaudeLog(logs, cwd=folder.parent)
    log.prompt("go")
    server, route = serve(logs), f"/api/sessions/{log.id}/scratchpad"
    server.session(log.id)
    assert server.get(route)["exists"] is False
    for content in ("older " * 50, "newer " * 50):
        append_block(folder, content)
    real, trimmed = server.get(route), server.get(route, budget=600)
    assert (real["gaps"], real["preview"], real["partial"]) == ([], False, False)
    assert (trimmed["gaps"][0]["omitted"], trimmed["preview"], trimmed["partial"]) == (1, True, True)


@pytest.mark.parametrize("trap", ["file link", "memory link", "folder link", "pipe", "huge"])
def test_only_plain_files_of_a_bounded_size_are_read(folder, tmp_path, trap):
    append_block(tmp_path / "elsewhere", "OUTSIDE")
    memory, file = folder / "memory", folder / "memory" / MARKDOWN
    if trap == "file link":
        file.symlink_to(tmp_path / "elsewhere/memory" / MARKDOWN)
    elif trap == "pipe":
        os.mkfifo(file)
    elif trap == "huge":
        file.write_bytes(b"x" * (SCRATCHPAD_FILE_BYTES + 1))
    else:
        memory.rmdir()
        if trap == "folder link":
            folder.rmdir()
            folder.symlink_to(tmp_path / "elsewhere")
        else:
            memory.symlink_to(tmp_path / "elsewhere/memory")
    with pytest.raises(ScratchpadError, match=r"symbolic link|not a regular file|larger than the limit"):
        Memory(folder).read()


@needs_shared
def test_budgets_match_ouroboros_byte_for_byte(tmp_path):
    for case in json.loads((SHARED / "ouroboros/golden_budget.json").read_bytes())["cases"]:
        memory = tmp_path / case["name"] / "memory"
        memory.mkdir(parents=True)
        text = case.get("scratchpad_md") or format.render(case["blocks"], format.Style(case["journal_exists"]))
        assert hashlib.sha256(text.encode()).hexdigest() == case["expected_md_sha256"], case["name"]
        (memory / MARKDOWN).write_bytes(text.encode())
        if case["blocks"] is not None:
            (memory / BLOCKS).write_text(json.dumps(case["blocks"]))
        if case["journal_exists"]:
            (memory / JOURNAL).touch()
        section = Memory(memory.parent).read().section(case["budget"])
        assert (section.header, section.body) == (case["expected_header"], case["expected_body"]), case["name"]


@needs_shared
def test_evictions_match_ouroboros(tmp_path):
    for case in json.loads((SHARED / "ouroboros/golden_eviction.json").read_bytes())["cases"]:
        folder = tmp_path / case["name"]
        for index, length in enumerate(case["append_content_lengths"]):
            kept = append_block(folder, "x" * length, str(index)).blocks
        assert [int(block["source"]) for block in kept] == case["expected_kept_indexes"]
        assert [row["type"] for row in journal(folder)] == case["expected_journal_types"]


WRITER = """
import itertools, sys
from viewer.api import add_to_scratchpad
for number in itertools.count():
    add_to_scratchpad(text := f"{sys.argv[2]} {number}", sys.argv[1])
    print(text, flush=True)
"""


def test_with_eight_writers_killed_at_random_no_acknowledged_block_is_lost(folder):
    chance, acknowledged = random.Random(5), []
    command = [sys.executable, "-c", WRITER, folder]
    writers = [subprocess.Popen([*command, f"w{number}"], stdout=subprocess.PIPE, text=True) for number in range(8)]
    for writer in writers:
        # It goes on writing while we read, so the kill lands anywhere in an append.
        acknowledged += [writer.stdout.readline() for _ in range(chance.randint(3, 12))]
        writer.kill()
        acknowledged += writer.communicate()[0].splitlines(keepends=True)
    add_to_scratchpad("the last word", folder)
    evicted = [row["evicted_block_content"] for row in Memory(folder).journal().rows if row["type"] == "block_evicted"]
    assert len(acknowledged) >= 24
    assert {line.strip() for line in acknowledged if line.endswith("\n")} <= {*held(folder), *evicted}
    assert files(folder).keys() == {BLOCKS, MARKDOWN, JOURNAL}
    assert "the last word" in scratchpad_text(folder)


def test_a_writer_waits_for_ouroboross_lock(folder, monkeypatch):
    monkeypatch.setattr(writer_module, "LOCK_WAIT_S", 0.1)
    with (folder / "memory" / f"{BLOCKS}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(ScratchpadError, match="held the lock"):
            add_to_scratchpad("blocked", folder)
    add_to_scratchpad("through", folder)
    assert held(folder) == ["through"]
    assert (folder / "memory" / f"{BLOCKS}.lock").exists()


def test_half_a_journal_row_does_not_swallow_the_next(folder):
    (folder / "memory" / JOURNAL).write_text('{"ts": "2026-')
    append_block(folder, "one")
    read = Memory(folder).journal()
    assert (read.bad_lines, [row["block"]["content"] for row in read.rows]) == (1, ["one"])


@pytest.mark.parametrize("left", ["", " ", " \n\n", None])
def test_a_blank_or_missing_blocks_file_is_corrupt_while_blocks_are_listed(folder, left):
    append_block(folder, "one")
    blocks = folder / "memory" / BLOCKS
    blocks.unlink() if left is None else blocks.write_text(left)
    before = files(folder)
    with pytest.raises(ScratchpadError, match=r"is corrupt .*lists blocks"):
        append_block(folder, "two")
    assert files(folder) == before


def test_a_blank_blocks_file_alone_is_judged_by_its_size_as_ouroboros_does(folder):
    (folder / "memory" / BLOCKS).write_text("   ")
    with pytest.raises(ScratchpadError, match="is corrupt"):
        append_block(folder, "one")
    (folder / "memory" / BLOCKS).write_text("")
    append_block(folder, "one")
    assert held(folder) == ["one"]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_files_keep_their_mode(folder, mode):
    append_block(folder, "one")
    (folder / "memory" / JOURNAL).unlink()
    for name in (BLOCKS, MARKDOWN):
        (folder / "memory" / name).chmod(mode)
    append_block(folder, "two")
    modes = [(folder / "memory" / name).stat().st_mode & 0o777 for name in (BLOCKS, MARKDOWN, JOURNAL)]
    assert (modes[:2], modes[2] & ~mode) == ([mode, mode], 0)


def test_text_that_is_not_utf8_is_refused(folder, tmp_path):
    (tmp_path / "note").write_bytes(b"caf\xe9")
    with (tmp_path / "note").open("rb") as note:
        piped = run("scratchpad", "add", "--dir", folder, stdin=note)
    for result in (piped, run("scratchpad", "add", os.fsdecode(b"caf\xe9"), "--dir", folder)):
        assert (result.returncode, files(folder)) == (2, {})
        assert "not valid UTF-8 text (at byte 4)" in result.stderr


def test_the_page_before_the_first_block_and_with_a_corrupt_blocks_file(serve, logs, folder):
    log = ClaudeLog(logs, cwd=folder.parent)
    log.prompt("go")
    for number in range(11):
        append_block(folder, f"note {number}")
    server, page = serve(logs), f"/sessions/{log.id}/scratchpad"
    server.session(log.id)
    early = server.http.get(page, params={"at": "2001-01-01T00:00:00Z"}).text
    assert "No block is recorded" in early
    assert "Later change" in early
    assert server.get(f"/api{page}", at="2001-01-01T00:00:00Z")["text"] is None
    (folder / "memory" / BLOCKS).write_text("[{")
    shown = server.get(f"/api{page}")
    assert "is corrupt" in shown["error"]
    assert [(one["how"], one["blocks"][0]["content"]) for one in shown["history"]] == [
        *(("Added", f"note {number}") for number in range(10, 0, -1)),
        ("Evicted", "note 0"),
    ]
    assert "note 10" in server.http.get(page).text
