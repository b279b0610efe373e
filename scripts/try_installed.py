"""Has an installed viewer serve a folder of logs: `try_installed.py COMMAND LOGS`."""

import json
import re
import subprocess
import sys
import tempfile
import time
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener


def check(base: str) -> None:
    def get(path: str) -> str:
        with build_opener(ProxyHandler({})).open(urljoin(base, path), timeout=60) as response:
            return response.read().decode()

    deadline = time.monotonic() + 60
    while not (progress := json.loads(get("/api/health"))["indexing"])["searchable"] == progress["total"] > 0:
        assert time.monotonic() < deadline, "the logs were never read"
        time.sleep(0.1)
    (found,) = json.loads(get("/api/search?q=hurry"))["results"]
    page = get(own := f"/sessions/{found['session']}")
    assert f'data-block="{found["block"]}"' in page
    static = re.findall(r'"(/static/[^"]+)"', page)
    assert static and all(map(get, static))
    assert all("</html>" in get(path) for path in ("/", "/history", "/rules", f"{own}/summary", f"/api{own}/export"))


def main(command: str, logs: str) -> None:
    with tempfile.TemporaryDirectory() as state:
        arguments = [command, logs, "--no-open", "--port", "0", "--state-dir", state]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
            try:
                check(server.stdout.readline().split()[-1])
            finally:
                server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
