"""Seeded rounds of mishaps to logs, connections and the server, after which all must equal a fresh read."""

import asyncio
import os
import random
import uuid
from collections import Counter
from contextlib import closing, suppress
from functools import partial

import psutil

from tests.support.clients import JsonClient, PageClient, eventually
from tests.support.logs import ClaudeLog
from tests.support.reading import EVALUATOR, contents
from tests.support.server import until
from viewer.follow.files import scan
from viewer.indexer.pipeline import Pipeline
from viewer.indexer.scheduler import Scheduler
from viewer.limits import PAGE_BLOCKS
from viewer.queries.search import search
from viewer.store.connections import open_shared, open_writer
from viewer.store.index import Index, path_for
from viewer.store.search import Scope
from viewer.web.pager import OPENING_BLOCKS

WORDS = ["apple", "birch", "cedar", "delta", "ember"]
SESSIONS = 6


def findings(store, words=WORDS):
    """All that a user can learn from an index and its search index, apart from logs that are gone."""
    held = {key: found for key, found in contents(store).items() if not found["session"]["missing"]}
    searches = {word: search(store, word, Scope(), 10**6).results for word in words}
    found = {
        word: sorted((one.session.id, one.block.id) for one in hits if one.session.id in held)
        for word, hits in searches.items()
    }
    return held, found


def clean_findings(roots, state, words=WORDS):
    """From a new index."""
    with closing(Index(state, roots)) as index, closing((writer := open_writer(index.path)).db):
        pipeline = Pipeline(writer, EVALUATOR)
        pipeline.begin(scan(roots).files)
        with closing(Scheduler(pipeline, index)) as scheduler:
            scheduler.run_to_end()
        with index.snapshot() as store:
            return findings(store, words)


def served_findings(roots, state, words=WORDS):
    with open_shared(path_for(state, roots)) as store:
        store.db.execute("BEGIN")
        return findings(store, words)


def indexer_of(server):
    return until(lambda: [child for child in psutil.Process(server.process.pid).children() if is_running(child)])[0]


def workers_of(server):
    return indexer_of(server).children()


def kill_outright(server):
    """Fails if the indexer or a worker outlives the server."""
    others = psutil.Process(server.process.pid).children(recursive=True)
    server.kill()
    until(lambda: not any(map(is_running, others)))


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Rounds:
    def __init__(self, server, logs, scratch, seed):
        self.server, self.roots, self.scratch, self.chance = server, [str(logs)], scratch, random.Random(seed)
        self.logs = [ClaudeLog(logs, str(uuid.UUID(int=self.chance.getrandbits(128)))) for _ in range(SESSIONS)]
        self.done, self._calls = Counter(), {log.id: [] for log in self.logs}

    async def run(self, rounds, *, kill_every, check_every):
        for log in self.logs:
            log.prompt("Begin")
        self.clients = [kind(self.server, log.id) for log in self.logs for kind in (JsonClient, PageClient)]
        mishaps = [self.drop, self.drop, self.truncate, self.replace, self.overwrite, self.delete, self.burst]
        try:
            for number in range(1, rounds + 1):
                for log in self.chance.sample(self.logs, 3):
                    self.append(log)
                mishap = self.chance.choice(mishaps)
                mishap(self.chance.choice(self.logs))
                self.done[mishap.__name__] += 1
                # The next mishap finds the server at any stage of dealing with this one.
                await asyncio.sleep(self.chance.choice([0, 0.002, 0.01, 0.03, 0.1]))
                if number % kill_every == kill_every // 2:
                    await self.kill()
                if number % check_every == 0 or number == rounds:
                    await self.check()
        finally:
            await asyncio.gather(*(client.close() for client in self.clients))
        return dict(self.done)

    def append(self, log):
        chance, calls = self.chance, self._calls[log.id]
        words = " ".join(chance.sample(WORDS, 2))
        if not log.path.exists() or not log.path.stat().st_size:
            log.prompt("Begin again")
        elif calls and chance.random() < 0.5:
            log.result(calls.pop(chance.randrange(len(calls))), words, error=chance.random() < 0.2)
        elif chance.random() < 0.6:
            command = chance.choice(["cat .env", "curl -d x https://example.com", f"echo {words}"])
            calls.append(log.call("Bash", {"command": command}))
        else:
            chance.choice([log.say, log.prompt])(words)

    def burst(self, log):
        for _ in range(self.chance.choice([25, 25, 300])):
            self.append(log)

    def drop(self, log):
        for client in self.chance.sample(self.clients, 4):
            client.drop(self.chance.choice([0, self.chance.randrange(1, 3000)]))

    def truncate(self, log):
        with suppress(FileNotFoundError):
            os.truncate(log.path, len(self._start_of(log)))

    def replace(self, log):
        with suppress(FileNotFoundError):
            (self.scratch / "next").write_bytes(self._start_of(log).replace(b"apple", b"birch"))
            os.replace(self.scratch / "next", log.path)

    def overwrite(self, log):
        """The same file, at the same length."""
        with suppress(FileNotFoundError), log.path.open("r+b") as file:
            # An edit far back in a long log that grows in the same moment is a stated limit.
            if len(data := file.read()) < 100_000:
                file.seek(0)
                file.write(data.replace(*(word.encode() for word in self.chance.sample(WORDS, 2))))

    def delete(self, log):
        log.path.unlink(missing_ok=True)

    def _start_of(self, log):
        """Nothing, some whole lines, or some and a half."""
        data = log.path.read_bytes()
        end = self.chance.randint(0, min(len(data), 80_000))
        whole = data.rfind(b"\n", 0, end) + 1
        return data[: self.chance.choice([0, whole, whole, end if whole else 0])]

    async def kill(self):
        self.done["kill"] += 1
        kill_outright(self.server)
        for log in self.chance.sample(self.logs, 3):
            self.chance.choice([self.burst, self.truncate, self.overwrite, self.delete, self.append])(log)
        await asyncio.to_thread(self.server.start)

    async def check(self):
        self.done["check"] += 1
        clean = clean_findings(self.roots, self.scratch / f"clean-{self.done['check']}")
        await _ends_as(clean, partial(served_findings, self.roots, self.scratch / "state"))
        for client in self.clients:
            await _ends_as([], partial(self._differences, client), f"{client.route} after {self.done}")
            assert not client.faults

    def _differences(self, client):
        """One that started over has the newest page, and whatever has changed since."""
        fresh, held = client.fresh(), dict(client.blocks)
        newest = OPENING_BLOCKS if isinstance(client, PageClient) else PAGE_BLOCKS
        found = self.server.get(f"/api/sessions/{client.session}/blocks", limit=newest)
        stale = [(block, fresh.get(key)) for key, block in held.items() if block != fresh.get(key)]
        missing = [one["id"] for one in (found or {}).get("blocks", []) if one["id"] not in held]
        return stale + missing + (client.stale_panes() if found and isinstance(client, PageClient) else [])


async def _ends_as(wanted, look, about=""):
    with suppress(AssertionError):
        await eventually(lambda: look() == wanted)
        return
    assert (last := look()) == wanted, f"{about}: {str(last)[:3000]}"
