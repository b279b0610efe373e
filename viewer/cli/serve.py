"""`session-viewer serve`."""

import logging
import os
import secrets
import threading
import time
import webbrowser
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from viewer.agents.recognition import recognise
from viewer.cli.configuration import Config, config_file, load_config
from viewer.cli.terminal import say, warn
from viewer.config import AlertSettings, Settings
from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.queries.prices import load_price_table
from viewer.render.templating import warm_up
from viewer.services import Services
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for
from viewer.web.app import create_app
from viewer.web.guard import is_loopback
from viewer.web.server import Server, listen

WARM_AFTER_S = 0.5


def run(arguments: Namespace) -> int:
    config = load_config(arguments)
    if (config.machines or config.days) and not config.database:
        warn("warning: --machines and --days have no effect without --database")
    roots = roots_for(config.paths, KeptFolder(config.state_folder))
    for root in roots if config.paths else []:
        _check_file(root)
    return serve(settings_from(config, roots + config.mirrors, config.state_folder, config_file(arguments.config)))


def _check_file(root: str) -> None:
    """Report a named file that is not a log. A folder may get logs later, and a missing path has a kept copy."""
    if os.path.isdir(root) or not os.path.exists(root):
        return
    if not os.path.isfile(root):
        raise InputError(f"{printable(root)} is neither a regular file nor a folder")
    if reason := recognise(root, given=True).reason:
        warn(f"{printable(root)} is not shown: {reason}")


def serve(settings: Settings, landing: str = "/", prepare: Callable[[Services], None] | None = None) -> int:
    logging.basicConfig(format="session-viewer: %(message)s", level=logging.WARNING)

    def on_started(services: Services) -> None:
        if prepare:
            prepare(services)
        for warning in services.rules.left_out + services.rules.rules.warnings_with(settings.history):
            warn(f"warning: {warning}")
        own = _own_address(settings.host, listener.getsockname()[1])
        query = f"?{urlencode({'token': settings.token})}" if settings.token else ""
        url = f"{settings.public_url or own}{landing}{query}"
        url += f"#key={services.pairing.key}" if services.pairing.key else ""
        if settings.enforce and services.hook_listener.trouble:
            warn(f"warning: --enforce has no effect yet. {services.hook_listener.trouble}")
        say(f"Session Viewer is at {url}")
        if settings.public_url:
            say(f"The proxy must pass its requests to {own}")
        watched = [*map(printable, settings.local_roots), *(remote.name for remote in settings.remotes)]
        watched += [f"the database {settings.database.label}"] if settings.database else []
        say(f"Watching {', '.join(watched)}. Ctrl-C stops it.", flush=True)
        if settings.open_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        threading.Thread(target=_warm_up, args=[services], daemon=True).start()

    with listen(settings.host, settings.port) as listener:
        Server(create_app(replace(settings, port=listener.getsockname()[1])), on_started).run([listener])
    return 0


def _warm_up(services: Services) -> None:
    """Loads the templates and prices after the first scan, so as not to delay the first list of sessions."""
    while not services.indexer.state.progress.begun:
        time.sleep(WARM_AFTER_S)
    time.sleep(WARM_AFTER_S)
    warm_up()
    load_price_table()


def settings_from(config: Config, roots: list[str], state_dir: Path, file: Path | None = None) -> Settings:
    """Beyond loopback or behind a proxy a token is required, so one is generated if none was given."""
    is_private = is_loopback(config.host) and not config.public_url
    return Settings(
        roots=roots,
        state_dir=state_dir,
        rules=Path(config.rules) if config.rules else None,
        rules_folder=config.rules_folder,
        config_file=file,
        replay_events=config.replay_events,
        history=config.history,
        budget=config.budget,
        notifications=not config.poll,
        remotes=config.remotes,
        database=config.team,
        keep_all=config.keep_all,
        enforce=config.enforce,
        hold_prompts=config.hold_prompts,
        host=config.host,
        port=config.port,
        token=config.token or (None if is_private else secrets.token_urlsafe(24)),
        public_url=config.public_url or None,
        daily_budget=config.daily_budget,
        session_budget=config.session_budget,
        prices=config.rates,
        open_browser=not config.no_open,
        alerts=AlertSettings(tuple(config.notify), config.notify_kinds, config.notify_severity, config.notify_details),
    )


def _own_address(listening: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(listening, listening)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
