"""What the journal tells, the three generations, and files caught between two writes."""

import json
import random
import threading
from datetime import UTC, datetime

import pytest

from tests.support.reading import SHARED, needs_shared
from viewer.cli.main import main
from viewer.limits import SCRATCHPAD_BUDGET
from viewer.render.templating import render as render_page
from viewer.scratchpad import memory as memory_module
from viewer.scratchpad.format import Style, render
from viewer.scratchpad.memory import BLOCKS, JOURNAL, MARKDOWN, Memory
from viewer.scratchpad.view import view_of
from viewer.scratchpad.writer import append_block


@pytest.fixture
def memory(tmp_path):
    (tmp_path / "memory").mkdir()
    return Memory(tmp_path)


def view(memory, at=None, budget=SCRATCHPAD_BUDGET):
    return view_of(memory, budget, history=True, at=at)


def contents(entries):
    return [entry.content for entry in entries]


def log_row(memory, **row):
    with (memory.path / JOURNAL).open("a") as file:
        file.write(json.dumps({"ts": datetime.now(UTC).isoformat()} | row) + "\n")


def store(memory, blocks, folds=False):
    (memory.path / BLOCKS).write_text(json.dumps(blocks))
    (memory.path / MARKDOWN).write_bytes(render(blocks, Style(folds=folds)).encode())


def summarise(memory, entry, folds):
    """Replace two blocks by a summary, as Ouroboros does: the oldest two, or in a fold any two."""
    blocks, at = memory.read().blocks, int(folds)
    metadata = {"source_ref": {"entry_id": entry}}
    summary = {"ts": datetime.now(UTC).isoformat(), "source": "summary", "content": entry, "metadata": metadata}
    log_row(
        memory,
        type="fold_sources_preserved" if folds else "blocks_consolidated",
        entry_id=entry,
        source_blocks=blocks[at : at + 2],
    )
    store(memory, [*blocks[:at], summary | {"source": "fold" if folds else "consolidation"}, *blocks[at + 2 :]], folds)
    if folds:
        log_row(memory, type="blocks_folded", entry_id=entry)


@pytest.mark.parametrize("folds", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_stepping_back_gives_the_blocks_as_they_stood_and_every_block_is_somewhere(memory, seed, folds):
    chance, states, written = random.Random(seed), [], set()
    store(memory, [], folds)
    for number in range(30):
        if len(memory.read().blocks) >= 3 and chance.random() < 0.2:
            summarise(memory, text := f"summary {number}", folds)
        else:
            append_block(memory.path.parent, text := f"note {number}" + "." * chance.choice([0, 0, 0, 25_000]))
        written.add(text)
        states.append((datetime.now(UTC), contents(view(memory).entries)))
    for time, then in states:
        past = view(memory, time)
        assert (contents(past.entries), past.doubts) == (then, [])
    now = view(memory)
    gone = [content for removal in now.history for content in contents(removal.entries)]
    assert sorted(gone + contents(now.entries)) == sorted(written)
    assert ("Evicted" in {removal.how for removal in now.history}) != folds


def test_an_eviction_whose_writer_died_is_no_loss(memory):
    (block,) = append_block(memory.path.parent, "still here").blocks
    log_row(memory, type="block_evicted", evicted_block_ts=block["ts"], evicted_block_content="still here")
    assert view(memory).history == []


def test_the_past_says_when_the_journal_is_not_enough(memory):
    first = append_block(memory.path.parent, "one").blocks
    then = datetime.now(UTC)
    store(memory, [first[0] | {"ts": datetime.now(UTC).isoformat(), "content": "edited by hand"}])
    past = view(memory, then)
    assert past.entries == []
    assert "it held 3 characters then, and 0 could be recovered" in past.doubts[-1]


def test_the_newest_generation_has_a_gap_only_as_a_preview_and_loses_nothing_to_an_append(memory):
    store(memory, [{"ts": "2026-01-01T10:00", "content": "x" * 20_000}] * 11, folds=True)
    append_block(memory.path.parent, "one more")
    real, preview = view(memory), view(memory, budget=30_000)
    assert (real.generation, len(real.kept), real.section.gap, real.preview) == ("fold", 12, None, False)
    assert (len(preview.omitted), preview.preview) == (10, True)


def test_a_flat_scratchpad_has_only_previews_in_its_history(memory):
    (memory.path / MARKDOWN).write_text("My notes")
    log_row(memory, content_preview="My no", content_len=8)
    shown = view(memory, budget=1)
    assert (shown.generation, shown.section.body, contents(shown.history[0].entries)) == (
        "flat",
        "My notes",
        ["My no"],
    )


@pytest.mark.parametrize("caught", ['[{"ts": ', "", '[{"content": "one"}, {"content": "two"}]'])
def test_files_caught_between_two_writes_are_waited_for(memory, monkeypatch, caught):
    monkeypatch.setattr(memory_module, "SETTLE_S", 30)
    store(memory, [{"content": "one"}])
    (memory.path / BLOCKS).write_text(caught)
    assert memory.is_settling()
    rest = threading.Timer(0.05, store, [memory, [{"content": "one"}, {"content": "two"}]])
    rest.start()
    shown = view(memory)
    rest.join()
    assert (shown.error, shown.doubts, contents(shown.entries)) == (None, [], ["two", "one"])


@pytest.mark.parametrize(("blocks", "told"), [("[{", "is corrupt"), ('[{"content": "other"}]', "does not match")])
def test_files_that_stay_wrong_are_reported(memory, monkeypatch, blocks, told):
    monkeypatch.setattr(memory_module, "SETTLE_S", 0)
    store(memory, [{"content": "one"}])
    (memory.path / BLOCKS).write_text(blocks)
    assert told in (view(memory).error or view(memory).doubts[0])


@needs_shared
@pytest.mark.parametrize(
    ("era", "generation", "losses", "most"),
    [("capped_era", "capped", ["Consolidated", "Evicted", "Evicted"], 10), ("fold_era", "fold", ["Folded"], 13)],
)
def test_real_data_folders(era, generation, losses, most):
    memory = Memory(SHARED / "ouroboros" / era)
    now, scratchpad = view(memory), memory.read()
    assert (now.generation, [removal.how for removal in now.history], now.doubts) == (generation, losses, [])
    assert now.history[0].summary
    past = [view(memory, time) for time in now.changes]
    assert (len(past[0].entries), max(len(one.entries) for one in past), past[-1].entries) == (1, most, now.entries)
    assert not any(one.doubts for one in past)
    # The newest generation points to the journal by a path of its own machine.
    ours, theirs = (
        [line for line in text.split("\n") if generation == "capped" or not line.startswith("Exact re")]
        for text in (render(scratchpad.blocks, scratchpad.style), scratchpad.text)
    )
    assert ours == theirs


def test_the_pane_counts_evicted_blocks_and_gives_the_gaps_times_to_the_browser(memory):
    def pane(**options):
        pad = view_of(memory, options.pop("budget", SCRATCHPAD_BUDGET), **options)
        return render_page("panes/scratchpad.html", session={"id": "s"}, pad=pad, block=None)

    for number in range(10):
        append_block(memory.path.parent, f"Note {number}")
    full, trimmed = datetime.now(UTC), pane(budget=0)
    assert "evicted" not in pane()
    summary = trimmed.partition("<summary>budget gap")[2].partition("</summary>")[0]
    assert summary.count("<time ") == 2 and view(memory, budget=0).section.gap.reason in trimmed
    assert trimmed.index("budget gap") < trimmed.index("Note 9")
    append_block(memory.path.parent, "x" * 96_000)
    assert '<a href="/sessions/s/scratchpad#removals">10 blocks evicted</a>' in pane()
    assert "evicted" not in pane(at=full)


def test_the_command_names_a_scratchpad_further_up(tmp_path, monkeypatch, capsys):
    def warning(folder, *arguments):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        assert main(["scratchpad", *arguments]) == 0
        return capsys.readouterr().err

    assert warning("shop", "add", "At the top") == ""
    for action in (["add", "Below"], ["show"]):
        assert f"--dir {tmp_path.resolve() / 'shop/.scratchpad'}" in warning("shop/src/cart", *action)
    assert warning("shop/src/cart", "add", "Meant", "--dir", ".scratchpad") == ""
    (tmp_path / "shop/vendor/.git").mkdir(parents=True)
    assert warning("shop/vendor/lib", "add", "Another repository") == ""
