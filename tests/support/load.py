"""Many sessions at work at once, with many clients, of which some have stopped reading."""

import asyncio
import itertools
import time
from datetime import UTC, datetime

import psutil

from tests.support.clients import JsonClient, PageClient, eventually
from tests.support.logs import ClaudeLog
from tests.support.processes import cpu_seconds, memory_mb

LINES_A_SECOND = 10
# More than the system buffers for a connection, so that the server really cannot write to a stalled client.
FLOOD_BLOCKS, FLOOD_CHARS = 12, 400_000


def busy_logs(folder, count):
    logs = [ClaudeLog(folder, start=datetime.now(UTC)) for _ in range(count)]
    for log in logs:
        log.prompt("Make the tests pass")
    return logs


async def run_load(server, logs, *, clients, stalled, paged, seconds):
    """Half the clients of the first `paged` sessions are pages. Fails if any does not end equal to a fresh load."""
    for log in logs:
        server.session(log.id)
    kinds = (JsonClient, PageClient)
    places = [divmod(n, len(logs)) for n in range(clients - stalled)]
    reading = [kinds[turn % 2 if n < paged else 0](server, logs[n].id) for turn, n in places]
    stuck = [kinds[n % 2](server, logs[0].id, narrow=True) for n in range(stalled)]
    everyone = reading + stuck
    try:
        await eventually(lambda: all(client.blocks for client in everyone))
        await _stall(stuck, logs[0], reading)
        figures, written = await _write(server, logs, seconds, reading)
        for client in stuck:
            client.transport.resume_reading()
        await eventually(lambda: all(written[client.session].keys() <= client.seen.keys() for client in everyone))
        began, pages = time.monotonic(), [client for client in everyone if isinstance(client, PageClient)]
        for client in everyone:
            assert (client.connections, client.faults) == (1, [])
            assert client.blocks == await asyncio.to_thread(client.fresh)
        await eventually(lambda: _is_indexed(server), patience=600)
        for client in pages:
            await eventually(lambda client=client: not client.stale_panes())
    finally:
        await asyncio.gather(*(client.close() for client in everyone))
    delays = sorted(client.seen[mark] - at for client in reading for mark, at in written[client.session].items())
    shares = {"p50_ms": 0.5, "p95_ms": 0.95, "max_ms": 1}
    figures |= {name: round(1000 * delays[int(share * (len(delays) - 1))]) for name, share in shares.items()}
    return figures | {"deliveries": len(delays), "checking_s": round(time.monotonic() - began, 1)}


def _is_indexed(server):
    return len(set(server.get("/api/health")["indexing"].values())) == 1


async def _stall(stuck, log, reading):
    for client in stuck:
        client.transport.pause_reading()
    for _ in range(FLOOD_BLOCKS):
        log.record("user", message={"role": "user", "content": "flood " * (FLOOD_CHARS // 6)})
    watching = [client for client in reading if client.session == log.id]
    await eventually(lambda: all(len(client.blocks) > FLOOD_BLOCKS for client in watching))


async def _write(server, logs, seconds, reading):
    written, numbers = {log.id: {} for log in logs}, itertools.count()
    turns = itertools.cycle([(log, _lines(log, numbers, skip=n % 2)) for n, log in enumerate(logs)])
    rate = LINES_A_SECOND * len(logs)
    pages = [client for client in reading if isinstance(client, PageClient)]
    paintings, indexed = sum(page.paintings for page in pages), server.get("/api/health")["indexing"]["done"]
    began, used, own = time.monotonic(), cpu_seconds(server), time.process_time()
    psutil.cpu_percent()
    for number in range(round(rate * seconds)):
        await asyncio.sleep(began + number / rate - time.monotonic())
        (log, lines), now = next(turns), time.monotonic()
        written[log.id][next(lines)] = now
    took = time.monotonic() - began
    figures = {
        "lines_a_second": round(rate * seconds / took),
        "server_cores": round((cpu_seconds(server) - used) / took, 2),
        "client_cores": round((time.process_time() - own) / took, 2),
        "machine_cores": round(psutil.cpu_percent() * psutil.cpu_count() / 100, 2),
        "server_mb": round(memory_mb(server)),
        "pane_messages_a_page": round((sum(page.paintings for page in pages) - paintings) / max(1, len(pages)), 1),
    }
    indexing = (await asyncio.to_thread(server.get, "/api/health"))["indexing"]
    return figures | {"sources_read": [indexed, indexing["done"]], "sources": indexing["total"]}, written


def _lines(log, numbers, skip):
    """Writes a line at each step, and gives what a client notes on seeing it."""
    for step in itertools.count(skip):
        mark, at = f"mark{next(numbers)}", (datetime.now(UTC) - log.start).total_seconds()
        if step % 2:
            log.say(f"{mark}: the **discount** is subtracted in `cart.py` as an amount, not a share.", at=at)
            yield mark
        else:
            call = log.call("Bash", {"command": f"pytest -q -k {mark} | tail -5"}, at=at)
            yield mark
            log.result(call, "tests/test_cart.py ....... passed\n" * 20 + "140 passed in 0.1s", at=at + 0.1)
            yield f"{mark} ended"
