"""Running the command line and the pipeline in this process."""

import io
import json
import random
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path

import pytest

from viewer.agents.registry import ADAPTERS
from viewer.cli.main import main
from viewer.follow.files import scan
from viewer.hits.evaluate import Evaluator
from viewer.indexer.pipeline import BATCH_BYTES, Pipeline
from viewer.indexer.scheduler import Scheduler
from viewer.rules.loader import load_rules
from viewer.store.connections import open_writer, temporary_store
from viewer.store.index import Index
from viewer.web.schemas.blocks import BlockJson
from viewer.web.schemas.sessions import SessionJson

SHARED = (Path(__file__).resolve().parents[3] / "shared" / "data").resolve()
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real logs in ../shared/data are not here")
EVALUATOR = Evaluator(load_rules(), 100)


def command_json(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(printed.getvalue())


def sessions_in(*paths):
    return {session["id"]: session for session in command_json("show", *paths)["sessions"]}


def session_in(path):
    (session,) = sessions_in(path).values()
    return session


def hits_in(path, rules=None, *flags):
    return command_json("check", path, *(["--rules", rules] if rules else []), *flags)["hits"]


def of_type(session, *types, state=None):
    return [block for block in session["blocks"] if block["type"] in types and state in (None, block["state"])]


def calls_of(session):
    return [block for block in of_type(session, "tool_call", "question") if block["state"] != "inherited"]


def prompts_of(session):
    return [block["text"] for block in of_type(session, "user") if block["state"] != "inherited"]


def contents(store):
    """All that a user can learn from an index."""
    return {
        session.id: {
            "session": SessionJson.of_session(session, store.sessions.skipped(session.id)).as_dict()
            | {"rewrite": None},
            "blocks": [
                BlockJson.of(block).as_dict() | _places(session, block) for block in store.blocks.after(session.id, 0)
            ],
            "hits": store.hits.in_order([session.id]),
        }
        for session in store.sessions.latest()
    }


def _places(session, block):
    # Files that grow side by side are numbered as they are found.
    if ADAPTERS[session.agent].interleaved:
        return {"records": sorted(place[1:] for place in block.records)}
    return {name: getattr(block, name) for name in ("records", "appeared", "completed", "revisions")}


@contextmanager
def indexed(folder, evaluator=EVALUATOR, budget=None):
    """A temporary store with all of the folder. With a budget, each batch has that many bytes and its own commit."""
    with closing((store := temporary_store()).db):
        pipeline = Pipeline(store, evaluator)
        pipeline.begin(scan([str(folder)]).files)
        while budget and pipeline.pending:
            read_a_batch(pipeline, min(pipeline.pending), budget)
        Scheduler(pipeline, None).run_to_end()
        yield store


def read_a_batch(pipeline, key, budget=BATCH_BYTES):
    with pipeline.transaction() as commit:
        pipeline.read_next(commit, key, budget)


def read_whole(folder, evaluator=EVALUATOR):
    with indexed(folder, evaluator) as store:
        return contents(store)


class Tailing:
    """The pipeline on a real index, with the looks and restarts in the test's hands."""

    def __init__(self, folder, state, evaluator=EVALUATOR):
        self.roots, self.state, self.evaluator = [str(folder)], state, evaluator
        self.index = None
        self.restart()

    def restart(self):
        self.close()
        self.index = Index(self.state, self.roots)
        self.store = open_writer(self.index.path)
        self.pipeline = Pipeline(self.store, self.evaluator, roots=self.roots)
        self.pipeline.begin(scan(self.roots).files)

    def notice(self):
        self.pipeline.notice(dict.fromkeys(self.pipeline.catalog.entries) | scan(self.roots).files)

    def look(self):
        self.notice()
        Scheduler(self.pipeline, None).run_to_end()

    def contents(self):
        self.look()
        return contents(self.store)

    def close(self):
        if self.index:
            self.store.db.close()
            self.index.close()


@contextmanager
def tailing(folder, state, evaluator=EVALUATOR):
    with closing(Tailing(folder, state, evaluator)) as tail:
        yield tail


def assert_any_chunking_equals_whole(originals, scratch, seed, pieces=40, evaluator=EVALUATOR):
    """Write the files again in random pieces and a random order, looking and restarting at random."""
    chance, folder = random.Random(seed), scratch / "copy"
    left = {folder / path.relative_to(originals): path.read_bytes() for path in originals.rglob("*") if path.is_file()}
    usual = max(1, sum(map(len, left.values())) // pieces)
    with tailing(folder, scratch / "state", evaluator) as tail:
        while left:
            path = chance.choice(sorted(left))
            to_line_end = left[path].find(b"\n") + chance.choice([0, 1])
            size = max(1, chance.choice([1, to_line_end, chance.randint(1, 4 * usual), chance.randint(1, 4 * usual)]))
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(left[path][:size])
            left[path] = left[path][size:]
            if not left[path]:
                del left[path]
            if chance.random() < 0.8:
                tail.look()
            if chance.random() < 0.2:
                tail.restart()
        whole = read_whole(folder, evaluator)
        assert whole
        assert tail.contents() == whole
