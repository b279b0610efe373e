"""Concurrent requests for the parts of one huge line."""

import base64
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.server import until
from viewer.sources.record_cache import LARGE_BYTES, RecordCache

MB = 2**20
LINE_MB, CLIENTS = 24, 8


def growth_mb(server, paths):
    """Fetch the paths concurrently. Returns their bodies, and the most that the server's memory grew."""
    process = psutil.Process(server.process.pid)
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(CLIENTS) as pool:
        fetches = [pool.submit(server.http.get, path) for path in paths]

        def finished():
            nonlocal peak
            peak = max(peak, process.memory_info().rss)
            return all(fetch.done() for fetch in fetches)

        until(finished)
    return [fetch.result().raise_for_status().content for fetch in fetches], (peak - before) / MB


def test_the_images_of_one_line_share_one_copy_of_it(serve, log):
    images = [random.Random(number).randbytes(MB * 3 // 4) for number in range(LINE_MB)]
    sources = [{"media_type": "image/png", "data": base64.b64encode(image).decode()} for image in images]
    log.prompt([{"type": "text", "text": "<image-url>"}, *({"type": "image", "source": source} for source in sources)])
    server = serve(log.path).searchable(1)
    (block,) = server.get(f"/api/sessions/{log.id}/blocks")["blocks"]
    bodies, grown = growth_mb(server, [f"/sessions/{log.id}/blocks/{block['id']}/images/{n}" for n in range(LINE_MB)])
    assert bodies == images
    assert grown < 4 * LINE_MB
    exports, grown = growth_mb(server, [f"/api/sessions/{log.id}/export"] * 3)
    assert all(f'src="data:image/png;base64,{sources[-1]["data"]}"'.encode() in export for export in exports)
    assert grown < 4 * LINE_MB


@pytest.mark.parametrize("part", ["text", "raw", "record"])
def test_requests_for_a_huge_output_share_one_copy_of_it(serve, log, part):
    output = "x" * LINE_MB * MB
    log.run("cat big", output)
    server = serve(log.path).searchable(1)
    (block,) = server.get(f"/api/sessions/{log.id}/blocks")["blocks"]
    path, expected = {
        "text": (f"blocks/{block['id']}/text", f"Bash cat big\n{output}".encode()),
        "raw": (f"blocks/{block['id']}/raw", b"open the whole record"),
        "record": ("record", log.path.read_bytes()),
    }[part]
    bodies, grown = growth_mb(server, [f"/sessions/{log.id}/{path}"] * CLIENTS)
    assert all(expected in body for body in bodies)
    assert grown < 5 * LINE_MB


class Value:
    pass


def test_a_large_value_is_made_once_and_dropped_when_idle():
    cache, made, together = RecordCache(), [], threading.Barrier(CLIENTS)

    def make():
        made.append(weakref.ref(value := Value()))
        return value

    def fetch(_):
        together.wait()
        return id(cache.get("line", "parsed", LARGE_BYTES, make))

    with ThreadPoolExecutor(CLIENTS) as pool:
        assert len(set(pool.map(fetch, range(CLIENTS)))) == len(made) == 1
    cache.get("another line", "parsed", LARGE_BYTES, make)
    assert [bool(value()) for value in made] == [False, True]
    until(lambda: not made[1]())
