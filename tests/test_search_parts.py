"""Any three or more letters or digits that a page can show are found, also before their log has been indexed."""

import html
import json
import random
import re
from contextlib import closing, contextmanager

import pytest
import zstandard

from tests.support.logs import ClaudeLog
from tests.support.reading import SHARED, needs_shared, tailing
from viewer.indexer.pipeline import BATCH_BYTES
from viewer.indexer.scheduler import Scheduler
from viewer.model.search import Query, texts_of
from viewer.model.words import fold, unfolded
from viewer.queries.find import find
from viewer.queries.search import not_indexed, search
from viewer.render.environment import environment
from viewer.sources import word_scan
from viewer.sources.raw_records import RawRecords
from viewer.store import match_expressions
from viewer.store import search as stored_search
from viewer.store.search import Scope

ALPHABETS = (
    "abcdeXYZ",
    "abcdeXYZ",
    "0123abcdef",
    "éÉßñİıçǅﬁ",
    "приветЁЙ",
    "ΣσςάΩ",
    "接続失敗データ",
    "한국어말",
    "𐐀𐐨𝐀",
)
GAPS = (" ", " ", " ", "_", "-", ".", "/", ": ", " → ", "\n")


def invented(chance, words):
    return "".join(
        "".join(chance.choices(chance.choice(ALPHABETS), k=chance.randint(1, 12))) + chance.choice(GAPS)
        for _ in range(words)
    )


@contextmanager
def searchable(logs, state):
    with tailing(logs, state) as tail:
        with closing(Scheduler(tail.pipeline, tail.index)) as scheduler:
            scheduler.run_to_end()
        with tail.index.snapshot() as store:
            yield store


def saved_call(log, name, output):
    file = log.path.with_suffix("") / "tool-results" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(output)
    return log.run("make", f"<persisted-output>\nOutput too large (40KB). Full output saved to: {file}\n\nPreview")


def shown_pieces(store, session, block, logs):
    """The text of each cell, paragraph and argument of a block's fold after "Show all"."""
    RawRecords(store, session, [str(logs)]).restore(block)
    markup = str(environment.get_template("macros/calls.html").module.content(session, block, 10**6))
    markup = re.sub(r'<td class="number">.*?</td>|<p class="quiet">.*?</p>|<tr class="break">.*?</tr>', "", markup)
    pieces = re.split(r"</?(?:td|pre|p|div|caption)\b[^>]*>", markup)
    texts = [html.unescape(re.sub("<[^>]*>", "", piece)) for piece in pieces] + [block.tool or ""]
    return [text for text in texts if sum(map(str.isalnum, text)) >= 3]


@pytest.mark.parametrize(("seed", "most_alternatives"), [(1, match_expressions.MOST_ALTERNATIVES), (2, 4)])
def test_any_three_letters_that_a_page_shows_are_found(logs, log, tmp_path, monkeypatch, seed, most_alternatives):
    for module in (match_expressions, stored_search):
        monkeypatch.setattr(module, "MOST_ALTERNATIVES", most_alternatives)
    chance = random.Random(seed)
    log.prompt(invented(chance, 30))
    log.say(invented(chance, 30).replace("_", " "))
    log.run(f"echo {invented(chance, 5)}", invented(chance, 2500).replace("c", "\x1b[31mc"))
    log.result(log.call("Write", {"file_path": "/work/shop/a.txt", "content": invented(chance, 2500)}), "Done")
    arguments = {
        "firstName": invented(chance, 9),
        "deep": [{"innerKey": invented(chance, 9).replace("\n", " ")}, 12345],
    }
    log.result(log.call("mcp__shop__lookUp", arguments), invented(chance, 9))
    log.result(log.call("WebFetch", {"url": "https://example.com/a", "prompt": invented(chance, 9)}), "Fetched")
    saved_call(log, "out.txt", invented(chance, 500))
    with searchable(logs, tmp_path / "state") as store:
        session = store.sessions.get(log.id)
        for block in store.blocks.each(log.id):
            pieces = shown_pieces(store, session, block, logs)
            for text in chance.choices(pieces, [len(piece) ** 0.5 for piece in pieces], k=15):
                letters = [at for at, char in enumerate(text) if char.isalnum()]
                first = chance.randrange(len(letters) - 2)
                part = text[letters[first] : letters[min(first + chance.choice([2, 2, 4, 20]), len(letters) - 1)] + 1]
                typed = chance.choice([str, str.upper, str.lower])(part)
                results = search(
                    store, chance.choice([typed, f'"{typed}"']), Scope(), 50, whole_first=seed == 1
                ).results
                (result,) = [one for one in results if one.block.id == block.id]
                assert result.snippet().pieces[1:], typed
                if "\n" not in part:
                    assert block.id in [match.block for match in find(store, [session], None, part, None).matches], part


def test_a_block_is_found_after_records_that_made_none(logs, log, tmp_path):
    with tailing(logs, tmp_path / "state") as tail, closing(Scheduler(tail.pipeline, tail.index)) as scheduler:
        log.prompt("Hello")
        for number in range(5):
            log.raw(json.dumps({"type": "custom-title", "customTitle": f"Title {number}"}).encode() + b"\n")
            tail.look()
        for word in ("quokka", "tapir"):
            log.prompt(word)
            tail.notice()
            scheduler.run_to_end()
            with tail.index.snapshot() as store:
                assert len(search(store, word, Scope(), 9).results) == 1


def test_marks_that_people_do_not_type_split_no_word(logs, log, tmp_path):
    spellings = {"مدرسة": "مَدْرَسَة", "كتاب": "كتـــاب", "שלום": "שָׁלוֹם", "information": "infor\xadmation"}
    log.prompt(" ".join(spellings.values()))
    with searchable(logs, tmp_path / "state") as store:
        for typed, written in spellings.items():
            for query in (typed, written):
                (result,) = search(store, query, Scope(), 9).results
                assert result.snippet().mark == written


def test_a_span_of_folded_text_maps_back_to_the_text():
    chance = random.Random(3)
    for _ in range(200):
        text = invented(chance, 8)
        folded = fold(text)
        words = list(re.finditer(rb"[^ ]+", folded))
        spans = unfolded(text, [word.span() for word in words])
        assert [fold(text[start:end]).strip() for start, end in spans] == [word[0] for word in words]


def test_saved_output_is_counted_as_unsearchable_until_its_file_appears(logs, log, tmp_path):
    saved_call(log, "gone.txt", "quokka")
    (file := log.path.with_suffix("") / "tool-results" / "gone.txt").unlink()
    with searchable(logs, tmp_path / "state") as store:
        assert not_indexed(store).startswith("part of 1 long output")
    file.write_text("quokka")
    with tailing(logs, tmp_path / "state") as tail, closing(Scheduler(tail.pipeline, tail.index)) as scheduler:
        for word in ("quokka", "tapir"):
            file.write_text(word)
            if word == "tapir":
                tail.notice()
            scheduler.run_to_end()
            with tail.index.snapshot() as store:
                assert (len(search(store, word, Scope(), 9).results), "part of" in not_indexed(store)) == (1, False)


def test_a_search_has_the_logs_that_may_match_read_first(logs, tmp_path, monkeypatch):
    monkeypatch.setattr(word_scan, "CHUNK_BYTES", 50)
    spellings = ("a QUOKKA", "quo\x1b[1mkka", "quökka", "quo\u0308kka", json.dumps("QUÖKKA"), "xquokkas")
    for text in spellings:
        ClaudeLog(logs).run("make", text)
    (packed := ClaudeLog(logs)).say("quokka")
    packed.path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(packed.path.read_bytes()))
    packed.path.unlink()
    (escaped := ClaudeLog(logs)).say("quokka")
    escaped.path.write_text(escaped.path.read_text().replace("quokka", "qu\\u004Fkka"))
    saved_call(ClaudeLog(logs), "out.txt", "quokka")
    others = [ClaudeLog(logs) for _ in range(30)]
    for other in others:
        other.say("a quökk, \x1b[1mka")
    # This one takes several batches, so the step that ends the scan cannot read it all, however quick the machine is.
    for _ in range(3):
        others[-1].say("wombat " * (BATCH_BYTES // 7))
    with tailing(logs, tmp_path / "state") as tail, closing(Scheduler(tail.pipeline, tail.index)) as scheduler:
        scheduler.scans.begin(words := Query.parse("Quokka").words)
        while words not in scheduler.scans.finished:
            assert {other.id for other in others} <= tail.pipeline.pending.keys()
            scheduler.step()
        assert tail.pipeline.pending
        last_doc = scheduler.scans.finished[words]
        scheduler.scans.notice([others[0].id])
        assert not scheduler.scans.finished
        scheduler.step()
        assert scheduler.scans.finished == {words: last_doc}
        scheduler.run_to_end()
        with tail.index.snapshot() as store:
            found = search(store, "Quokka", Scope(), 50).results
            # A page shows the JSON string's escape as it is.
            assert len(found) == len(spellings) + 2
            assert max(store.search.doc_of(one.session.id, one.block.order) for one in found) <= last_doc


@needs_shared
@pytest.mark.parametrize("folder", ["recorded", "more-agents"])
def test_the_scan_misses_no_word_of_real_logs(tmp_path, folder):
    with tailing(SHARED / folder, tmp_path / "state", None) as tail:
        tail.look()
        for key, source in tail.pipeline.catalog.sources.items():
            blocks = [block for one in tail.store.sessions.of_source(key) for block in tail.store.blocks.each(one.id)]
            words = {word for block in blocks for text in texts_of(block) for word in fold(text).split()}
            assert any(word_scan.scan_for(words, source)), [
                word for word in words if not any(word_scan.scan_for([word], source))
            ]
