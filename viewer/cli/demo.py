"""`session-viewer demo`."""

import tempfile
import threading
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from viewer.cli.configuration import load_config
from viewer.cli.serve import serve, settings_from
from viewer.demo import others
from viewer.demo.request import WaitingSession
from viewer.demo.story import SESSION, Script, story


def run(arguments: Namespace) -> int:
    config = load_config(arguments)
    with tempfile.TemporaryDirectory(prefix="session-viewer-demo-", ignore_cleanup_errors=True) as temporary:
        folder, stopped = Path(temporary).resolve(), threading.Event()
        logs = folder / "logs"
        others.finished(logs, folder)
        waiting = WaitingSession(logs, folder)
        # Each script runs up to its first pause here, so that its log exists when the page opens.
        scripts = [story(logs, folder), others.asking_to_push(logs, folder), others.at_work(logs, folder)]
        players = [
            threading.Thread(target=_play, args=[script, next(script), stopped], daemon=True) for script in scripts
        ]
        for player in players:
            player.start()
        try:
            settings = settings_from(config, [str(logs)], Path(config.state_dir or folder / "state"))
            settings = replace(settings, rules_folder=folder / "rules")
            return serve(settings, f"/sessions/{SESSION}", lambda services: waiting.ask(services.hooks.handle))
        finally:
            stopped.set()
            for player in players:
                player.join()


def _play(script: Script, pause: float | None, stopped: threading.Event) -> None:
    while pause is not None and not stopped.wait(pause):
        pause = next(script, None)
