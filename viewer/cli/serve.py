"""`session-viewer serve`."""

import logging
import os
import re
import secrets
import threading
import time
import webbrowser
from argparse import Namespace
from pathlib import Path
from urllib.parse import urlencode

from viewer.agents.recognition import recognise
from viewer.cli.terminal import inert, warn
from viewer.config import Settings, state_dir_for
from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.render.templating import warm_up
from viewer.services import Services
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for
from viewer.web.app import create_app
from viewer.web.guard import is_loopback
from viewer.web.server import Server, listen

WARM_AFTER_S = 0.5


def run(arguments: Namespace) -> int:
    state_dir = state_dir_for(arguments.state_dir)
    roots = roots_for(arguments.paths, KeptFolder(state_dir))
    for root in roots if arguments.paths else []:
        _check_file(root)
    return serve(arguments, roots, state_dir)


def _check_file(root: str) -> None:
    """A folder may come to hold logs, and a path that is gone has a kept copy."""
    if os.path.isdir(root) or not os.path.exists(root):
        return
    if not os.path.isfile(root):
        raise InputError(f"{printable(root)} is neither a regular file nor a folder")
    if reason := recognise(root).reason:
        warn(f"{printable(root)} is not shown: {reason}")


def serve(arguments: Namespace, roots: list[str], state_dir: Path, landing: str = "/") -> int:
    logging.basicConfig(format="session-viewer: %(message)s", level=logging.WARNING)
    settings = settings_from(arguments, roots, state_dir.expanduser())

    def on_started(services: Services) -> None:
        for warning in services.rules.rules.warnings_with(settings.history):
            warn(f"warning: {warning}")
        url = _address(settings, listener.getsockname()[1], landing)
        print(f"Session Viewer is at {url}")
        print(inert(f"Watching {', '.join(map(printable, settings.roots))}. Ctrl-C stops it."), flush=True)
        if not arguments.no_open:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        threading.Thread(target=_warm_up, args=[services], daemon=True).start()

    with listen(settings.host, arguments.port) as listener:
        Server(create_app(settings), on_started).run([listener])
    return 0


def _warm_up(services: Services) -> None:
    """Loads the templates after the first scan, so as not to delay the first list of sessions."""
    while not services.indexer.state.progress.begun:
        time.sleep(WARM_AFTER_S)
    time.sleep(WARM_AFTER_S)
    warm_up()


def settings_from(arguments: Namespace, roots: list[str], state_dir: Path) -> Settings:
    if arguments.token is not None and not re.fullmatch(r"[!-~]+", arguments.token):
        raise InputError("--token must be ASCII text with no spaces")
    host = arguments.host.strip("[]").lower()
    return Settings(
        roots=roots,
        state_dir=state_dir,
        rules=Path(arguments.rules).expanduser() if arguments.rules else None,
        replay_events=arguments.replay_events,
        history=arguments.history,
        budget=arguments.budget,
        notifications=not arguments.poll,
        keep_all=arguments.keep_all,
        host=host,
        token=arguments.token or (None if is_loopback(host) else secrets.token_urlsafe(24)),
    )


def _address(settings: Settings, port: int, landing: str) -> str:
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    query = f"?{urlencode({'token': settings.token})}" if settings.token else ""
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{landing}{query}"
