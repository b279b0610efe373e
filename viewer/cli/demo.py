"""`session-viewer demo`."""

import tempfile
import threading
from argparse import Namespace
from pathlib import Path

from viewer.cli.serve import serve
from viewer.demo.story import SESSION, story


def run(arguments: Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="session-viewer-demo-", ignore_cleanup_errors=True) as temporary:
        folder, stopped = Path(temporary).resolve(), threading.Event()
        pauses = story(folder / "logs", folder)
        first = next(pauses)

        def play() -> None:
            pause: float | None = first
            while pause is not None and not stopped.wait(pause):
                pause = next(pauses, None)

        player = threading.Thread(target=play, daemon=True)
        player.start()
        try:
            state_dir = Path(arguments.state_dir or folder / "state")
            return serve(arguments, [str(folder / "logs")], state_dir, f"/sessions/{SESSION}")
        finally:
            stopped.set()
            player.join()
