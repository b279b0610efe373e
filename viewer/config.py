"""The settings of a running viewer. `cli/configuration.py` builds them from flags, environment and config file.

They are a plain dataclass, so that code which only reads them does not import pydantic.
"""

import socket
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from viewer import limits
from viewer.follow.mirrors import without_mirrors
from viewer.model.machines import Remote
from viewer.model.spending import Rates
from viewer.sources.kept_folder import KeptFolder


@dataclass(frozen=True)
class AlertSettings:
    # Apprise's URLs, which hold tokens.
    addresses: tuple[str, ...] = field(default=(), repr=False)
    kinds: tuple[str, ...] = limits.ALERT_KINDS
    # The lowest severity of a hit that is sent.
    severity: str = limits.ALERT_SEVERITIES[0]
    # Whether messages hold commands and the agent's words.
    details: bool = False


@dataclass(frozen=True)
class DatabaseSettings:
    # It may hold a password, so pages and messages show the label.
    url: str = field(repr=False)
    label: str
    # Its folder in `mirrors/`.
    group: str
    # The slice to follow: patterns for machines' names, and how many days back.
    machines: tuple[str, ...] = ()
    days: int | None = None


@dataclass(frozen=True)
class Settings:
    roots: list[str]
    state_dir: Path
    # In place of the built-in rules and those in `rules_folder`.
    rules: Path | None = None
    rules_folder: Path | None = None
    config_file: Path | None = None
    replay_events: int = limits.REPLAY_EVENTS
    history: int = limits.HISTORY_CALLS
    budget: int = limits.SCRATCHPAD_BUDGET
    # Whether the system's file notifications are used, besides polling.
    notifications: bool = True
    host: str = limits.HOST
    token: str | None = None
    # The address that a reverse proxy gives the viewer, with no slash at the end.
    public_url: str | None = None
    keep_all: bool = False
    enforce: bool = False
    # Whether to hold a prompt for the page even if the agent hides its own meanwhile.
    hold_prompts: bool = False
    # None stands for the first free port.
    port: int | None = None
    open_browser: bool = True
    alerts: AlertSettings = AlertSettings()
    # In dollars.
    daily_budget: float | None = None
    session_budget: float | None = None
    prices: dict[str, Rates] = field(default_factory=dict)
    # Their mirrors are among the roots.
    remotes: tuple[Remote, ...] = ()
    database: DatabaseSettings | None = None

    @property
    def base_url(self) -> str:
        """For links that may be opened on another device. It never holds the token."""
        if self.public_url:
            return self.public_url
        host = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def local_roots(self) -> list[str]:
        return without_mirrors(self.roots, self.state_dir)

    @cached_property
    def kept_folder(self) -> KeptFolder:
        return KeptFolder(self.state_dir)

    @cached_property
    def places(self) -> list[str]:
        """Every path that may be read: the roots, and the folders that hold kept copies of their logs."""
        return self.kept_folder.with_copies(self.roots)
