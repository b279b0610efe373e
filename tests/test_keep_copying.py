"""Whatever happens to a file while it is copied, everything that a copy held is still in some copy."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import viewer.keep
from tests.support.tracing import before_each_file_operation
from viewer.keep.copying import Copier, is_in_original
from viewer.sources.kept_folder import KeptFolder


class Lines:
    """A log or side file, whose content is its bytes."""

    document = False

    def __init__(self, width=1):
        self.width = width

    def encode(self, letters):
        return b"".join(f"{letter * self.width}\n".encode() for letter in letters)

    def holds(self, data, earlier):
        return data.startswith(earlier)


class Document:
    """A JSON log, whose content is its messages. A capital letter is a message with the same id and other text."""

    document = True

    def encode(self, letters):
        messages = [{"id": letter.lower(), "content": letter * 20} for letter in letters]
        return json.dumps({"lastUpdated": letters, "messages": messages}).encode()

    def holds(self, data, earlier):
        if (messages := self.messages(earlier)) is None:
            return data == earlier
        return all(message in (self.messages(data) or []) for message in messages)

    def messages(self, data):
        with suppress(ValueError):
            return json.loads(data)["messages"]


class Killed(BaseException):
    pass


class KeptFile:
    def __init__(self, folder, kind):
        self.kind, self.path, self.kept_folder = kind, Path(folder, "log"), KeptFolder(Path(folder, "state"))
        self.kept_folder.create()
        self.copier, self.letters, self.clock = Copier(self.kept_folder), "", count(1)
        self.written, self.held = {b""}, set()

    def write(self, letters, share=1.0):
        data = self.kind.encode(letters)
        self.path.write_bytes(data := data[: int(len(data) * share)])
        os.utime(self.path, (next(self.clock),) * 2)
        self.letters = letters
        self.written.add(data)

    def happen(self, event):
        if event == "killed":
            raise Killed
        if event in ("replaced", "deleted"):
            self.path.unlink(missing_ok=True)
        if event in ("rewritten", "replaced"):
            self.write(self.letters.swapcase() + "z")
        elif event == "grows":
            self.write(self.letters + "y")
        elif event != "deleted":
            self.write(self.letters, {"truncated": 0.6, "emptied": 0}[event])

    def copies(self):
        return [Path(copy).read_bytes() for copy in self.kept_folder.versions_of(str(self.path))]

    def update(self, events=None):
        """Update the copy, with events at the given steps. A step is a file operation. Returns their number."""
        steps = count()

        def step():
            if event := (events or {}).get(next(steps)):
                self.happen(event)

        try:
            with before_each_file_operation(viewer.keep, step):
                self.copier.update(str(self.path), document=self.kind.document)
        except Killed:
            self.copier = Copier(self.kept_folder)
        except OSError as error:
            assert events and "rewritten" in error.strerror
        copies = self.copies()
        assert all(any(self.kind.holds(copy, earlier) for copy in copies) for earlier in self.held), "content was lost"
        assert all(any(data.startswith(copy) for data in self.written) for copy in copies), "a copy mixes two versions"
        self.held.update(copies)
        return next(steps)

    def assert_catches_up(self):
        self.write(self.letters + "q")
        self.update()
        assert any(self.kind.holds(copy, self.path.read_bytes()) for copy in self.copies())
        assert len(self.copies()[0]) == max(map(len, self.copies()))


EVENTS = ("grows", "truncated", "emptied", "rewritten", "replaced", "deleted", "killed")
KINDS = {"lines": Lines(), "document": Document()}
# The states of a file. Each is copied, and the last copying is disturbed.
HISTORIES = {
    "first copy": ["abc"],
    "append": ["abc", "abcd"],
    "shortened": ["abc", "ab"],
    "new version": ["abc", "de"],
    "longer new version": ["abc", "defg"],
    "other version overtakes": ["abc", "de", "defg"],
}


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def disturb_each_step(folder, kind, history, event):
    for step in count():
        file = KeptFile(folder / "case", kind)
        for letters in history[:-1]:
            file.write(letters)
            file.update()
        file.write(history[-1])
        steps = file.update({step: event})
        file.assert_catches_up()
        shutil.rmtree(folder / "case")
        if steps <= step:
            assert step >= 3
            return


@pytest.mark.parametrize("event", EVENTS)
@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_change_at_any_step_of_copying_loses_nothing(tmp_path, kind, history, event):
    disturb_each_step(tmp_path, KINDS[kind], HISTORIES[history], event)


def test_a_log_that_is_rewritten_between_two_chunks_is_not_spliced(tmp_path):
    disturb_each_step(tmp_path, Lines(width=700_000), ["a", "abc"], "rewritten")


@settings(deadline=None, max_examples=60, database=None)
@given(
    st.sampled_from(list(KINDS)),
    st.lists(
        st.tuples(
            st.text("abAB", max_size=4),
            st.sampled_from([1.0, 1.0, 0.5]),
            st.dictionaries(st.integers(0, 16), st.sampled_from(EVENTS), max_size=3),
        ),
        max_size=8,
    ),
)
def test_any_series_of_changes_loses_nothing(kind, rounds):
    with tempfile.TemporaryDirectory() as folder:
        file = KeptFile(folder, KINDS[kind])
        for letters, share, events in rounds:
            file.write(letters, share)
            file.update(events)


@pytest.mark.parametrize("kind", KINDS)
def test_an_original_that_is_cut_while_it_is_compared_does_not_vouch_for_its_copy(tmp_path, kind):
    """The original never equals the copy, though its beginning does."""
    file = KeptFile(tmp_path, KINDS[kind])
    file.write("abcd")
    file.update()
    copy, path = file.kept_folder.copy_of(str(file.path)), str(file.path)
    assert is_in_original(copy, path, document=file.kind.document)
    for step in count():
        file.write("abcD")
        steps = iter(range(-step, 1000))
        with before_each_file_operation(viewer.keep, lambda steps=steps: next(steps) or file.happen("truncated")):
            assert not is_in_original(copy, path, document=file.kind.document)
        if next(steps) <= 0:
            break


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_leaves_the_copy_as_it_was(tmp_path):
    file = KeptFile(tmp_path, Document())
    file.write("ab")
    file.update()
    before = file.copies()
    file.write("abc")
    file.kept_folder.partial.symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        file.copier.update(str(file.path), document=True)
    assert file.copies() == before
    file.update()
    assert file.copies() == [file.path.read_bytes()]


def test_ordinary_saves_of_a_document_share_one_copy_and_an_edit_starts_another(tmp_path):
    file, call = KeptFile(tmp_path, Document()), {"id": "c", "status": "executing"}
    message = {"id": "m", "content": "", "tokens": None, "toolCalls": [call]}

    def save(cut=None):
        data = json.dumps({"lastUpdated": next(file.clock), "messages": [message]}).encode()
        file.path.write_bytes(data[:cut])
        os.utime(file.path, (next(file.clock),) * 2)
        file.copier.update(str(file.path), document=True)
        return data

    save()
    call["status"] = "error"
    save()
    call["result"], message["content"], message["tokens"] = "The output", "Done", {"input": 3}
    whole = save()
    message["thoughts"] = "A save that stops short of its end. " * 5
    save(cut=-10)
    assert file.copies() == [whole]
    call["result"] = "[removed]"
    assert [save(), whole] == file.copies()
