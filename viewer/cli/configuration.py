"""Merges flags, environment variables and the config file, in that order of precedence, and validates the result."""

import os
import re
import shlex
import tomllib
from argparse import Namespace
from collections import ChainMap, Counter
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource

from viewer.cli import values
from viewer.cli.options import FROM_ENVIRONMENT, FROM_FILE, OPTIONS, VARIABLE_PREFIX, default_of, key_of, variable_of
from viewer.cli.terminal import warn
from viewer.config import DatabaseSettings
from viewer.errors import InputError
from viewer.follow.mirrors import MirrorFolder, group_folder
from viewer.limits import CONFIG_FILE_BYTES
from viewer.model.machines import Remote
from viewer.model.spending import Rates
from viewer.rules.suggestions import suggestion
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for

_APP = "session-viewer"
_PATH_FIELDS = {"paths", "state_dir", "rules"}
# What to tell the user for each of pydantic's type errors.
_EXPECTED = {
    "string_type": "expected text in quotes",
    "list_type": 'expected a list, such as ["first", "second"]',
    "bool_type": "expected true or false",
    "bool_parsing": "expected true or false",
    "dict_type": 'expected a table for each model, such as [prices."my-model"]',
    "model_type": "expected a table with `input` and `output`",
    "missing": "a price is needed, in dollars per million tokens",
    "extra_forbidden": f"unknown key; use {', '.join(map(key_of, Rates._fields))}. Quote a name that has a dot",
}

_Rate = Annotated[float, BeforeValidator(values.dollars)]


class _ModelPrices(BaseModel, extra="forbid", alias_generator=key_of, validate_by_name=True):
    """Dollars per million tokens."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    cache_write_1h: _Rate | None = None

    @property
    def rates(self) -> Rates:
        hour = self.cache_write if self.cache_write_1h is None else self.cache_write_1h
        return Rates(self.input, self.output, self.cache_read, self.cache_write, hour)


def _distinct(remotes: list[str]) -> list[str]:
    """Names that differ only in letter case would share a folder on some systems."""
    remotes = list(dict.fromkeys(filter(None, remotes)))
    for name, count in Counter(Remote.parse(remote).name.lower() for remote in remotes).items():
        if count > 1:
            raise ValueError(f"two machines are named {name}; name one with 'NAME=ssh HOST session-viewer send'")
    return remotes


class Config(BaseSettings):
    """What the user asked for. `options.py` has each field's default, range and help."""

    paths: list[Annotated[str, AfterValidator(values.path)]]
    host: Annotated[str, AfterValidator(OPTIONS["host"].check)]
    port: Annotated[int, BeforeValidator(OPTIONS["port"].check)] | None
    no_open: bool
    state_dir: Annotated[str, AfterValidator(OPTIONS["state_dir"].check)] | None
    rules: Annotated[str, AfterValidator(OPTIONS["rules"].check)] | None
    token: Annotated[str, AfterValidator(OPTIONS["token"].check)] | None
    public_url: Annotated[str, AfterValidator(OPTIONS["public_url"].check)] | None
    replay_events: Annotated[int, BeforeValidator(OPTIONS["replay_events"].check)]
    history: Annotated[int, BeforeValidator(OPTIONS["history"].check)]
    budget: Annotated[int, BeforeValidator(OPTIONS["budget"].check)]
    keep_all: bool
    poll: bool
    # As for `notify`, an empty value is dropped.
    remote: Annotated[list[Annotated[str, AfterValidator(OPTIONS["remote"].check)]], AfterValidator(_distinct)]
    database: Annotated[str, AfterValidator(OPTIONS["database"].check)] | None
    machines: Annotated[tuple[str, ...], BeforeValidator(OPTIONS["machines"].check)]
    days: Annotated[int, BeforeValidator(OPTIONS["days"].check)] | None
    enforce: bool
    hold_prompts: bool
    # An empty address is dropped, so `--notify ""` overrides those of the environment and the file with none.
    notify: Annotated[
        list[Annotated[str, AfterValidator(OPTIONS["notify"].check)]],
        AfterValidator(lambda urls: [*filter(None, urls)]),
    ]
    notify_kinds: Annotated[tuple[str, ...], BeforeValidator(OPTIONS["notify_kinds"].check)]
    notify_severity: Annotated[str, BeforeValidator(OPTIONS["notify_severity"].check)]
    notify_details: bool
    daily_budget: Annotated[float, BeforeValidator(OPTIONS["daily_budget"].check)] | None
    session_budget: Annotated[float, BeforeValidator(OPTIONS["session_budget"].check)] | None
    prices: dict[str, _ModelPrices] = Field(default_factory=dict)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """`load_config` merges the sources, as they differ by command and an error must name the one at fault."""
        return (init_settings,)

    @property
    def state_folder(self) -> Path:
        return Path(self.state_dir or platformdirs.user_state_dir(_APP))

    @property
    def rates(self) -> dict[str, Rates]:
        return {model.strip().lower(): given.rates for model, given in self.prices.items()}

    @property
    def remotes(self) -> tuple[Remote, ...]:
        return tuple(map(Remote.parse, self.remote))

    @property
    def mirrors(self) -> list[str]:
        """The roots that hold the other machines' logs."""
        roots = [MirrorFolder.of_remote(self.state_folder, remote.name).files for remote in self.remotes]
        return roots + ([group_folder(self.state_folder, self.team.group)] if self.team else [])

    @property
    def team(self) -> DatabaseSettings | None:
        if not self.database:
            return None
        # Imported here, since it needs psycopg.
        from viewer.remote.postgres.address import Address

        address = Address(self.database)
        return DatabaseSettings(self.database, address.label, address.group, self.machines, self.days)

    @property
    def rules_folder(self) -> Path:
        return platformdirs.user_config_path(_APP) / "rules"


class _Environment(EnvSettingsSource):
    """Names are in upper case. An empty variable is unset, and a switch is off unless it is 1, true, yes or on."""

    def __init__(self) -> None:
        super().__init__(Config, case_sensitive=True, env_prefix=VARIABLE_PREFIX, env_ignore_empty=True)

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        return super().get_field_value(field, field_name.upper())[0], field_name, False

    def prepare_field_value(self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool) -> Any:
        if value and field_name == "remote":
            try:
                return shlex.split(value)
            except ValueError as error:
                raise InputError(f"{variable_of(field_name)}: {error}") from None
        if value and field_name == "notify":
            # Spaces separate the addresses, since one may hold a comma.
            return value.split()
        return value.lower() in ("1", "true", "yes", "on") if value and field.annotation is bool else value


def load_config(arguments: Namespace) -> Config:
    """The configuration of the command in `arguments`. Only the values that it uses are validated."""
    command, file = arguments.command, config_file(arguments.config)
    flags = {name: value for name in Config.model_fields if (value := getattr(arguments, name, None)) not in (None, [])}
    entries = {name: value for name, value in _read(file).items() if name in FROM_FILE[command]} if file else {}
    variables = _variables(command, flags, entries)
    defaults: dict[str, Any] = {"paths": []} | {name: default_of(name, command) for name in OPTIONS}
    try:
        config = Config(**ChainMap(flags, variables, entries, defaults))
    except ValidationError as errors:
        # A misspelt key also makes one missing, and says more about the cause.
        error = min(errors.errors(), key=lambda one: one["type"] == "missing")
        name = str(error["loc"][0])
        # The parser has checked each flag's value, but not the paths.
        flag = "PATH" if name == "paths" else f"--{key_of(name)}"
        source = flag if name in flags else variable_of(name) if name in variables else f"{file}: {key_of(name)}"
        source += "".join(f": {key}" for key in error["loc"][1:] if isinstance(key, str))
        cause = _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        raise InputError(f"{source}: {cause}") from None
    if file:
        _check_file_entries(config, file, entries.keys() - flags.keys() - variables.keys())
    return config


def _variables(command: str, flags: dict[str, Any], entries: dict[str, Any]) -> dict[str, Any]:
    """The command's own variables, and any that overrides a key of the file, as it does for `serve`."""
    given = {name: value for name, value in _Environment()().items() if name in OPTIONS}
    used = {name: value for name, value in given.items() if name in FROM_ENVIRONMENT[command] or name in entries}
    for name in FROM_FILE[command]:
        if name in given and name not in used and name not in flags:
            warn(f"warning: {variable_of(name)} is for `serve`, and `{command}` does not use it")
    return used


def config_file(flag: str | None) -> Path | None:
    """A file that the user names must exist; the default one need not."""
    try:
        named = flag or values.path(os.environ.get(variable_of("config"), ""))
    except ValueError as error:
        raise InputError(f"{variable_of('config')}: {error}") from None
    default = platformdirs.user_config_path(_APP) / "config.toml"
    return Path(named) if named else default if os.path.lexists(default) else None


def _read(file: Path) -> dict[str, Any]:
    """The file's values by field name. pydantic-settings' own reader refuses a BOM and skips a missing file."""
    try:
        with file.open("rb") as stream:
            data = stream.read(CONFIG_FILE_BYTES + 1)
        if len(data) > CONFIG_FILE_BYTES:
            raise InputError(f"{file}: larger than the limit of {CONFIG_FILE_BYTES // 1024} KB for a config file")
        table = tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the config file {file}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None
    names = {key_of(name): name for name in Config.model_fields}
    for key in table:
        if key not in names:
            raise InputError(f"{file}: unknown key {key!r}{suggestion(key, names)}")
    entries = {names[key]: value for key, value in table.items()}
    return entries | {name: _relative_to(file, entries[name]) for name in entries.keys() & _PATH_FIELDS}


def _relative_to(file: Path, value: Any) -> Any:
    """Relative paths start at the file's folder, so that they mean the same wherever a command is run."""
    if isinstance(value, list):
        return [_relative_to(file, one) for one in value]
    if isinstance(value, str) and value and not value.startswith("~"):
        return str(file.absolute().parent / value)
    return value


def _check_file_entries(config: Config, file: Path, used: set[str]) -> None:
    """Report missing paths here, where the message can name the file: the user did not type them just now."""
    if "paths" in used:
        try:
            if "" in config.paths:
                raise InputError("a path is empty")
            roots_for(config.paths, KeptFolder(config.state_folder))
        except InputError as error:
            raise InputError(f"{file}: paths: {error}") from None
    if "rules" in used and config.rules and not os.path.exists(config.rules):
        raise InputError(f"{file}: rules: {config.rules}: no such file or folder")
    has_password = "database" in used and re.search(r"://[^/@]*:.*@|password", config.database or "")
    has_secret = "token" in used or ("notify" in used and config.notify) or has_password
    if has_secret and os.name == "posix" and file.stat().st_mode & 0o044:
        secret = "password" if has_password else "token"
        warn(f"warning: {file} holds a {secret} and other users may read it; `chmod 600` makes it private")
