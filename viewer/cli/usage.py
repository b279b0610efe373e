"""`session-viewer usage`. It adds the logs to a temporary copy of the ledger, since only a server records."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from viewer.cli.configuration import Config, load_config
from viewer.cli.reading import index_errors
from viewer.cli.shared_index import in_index
from viewer.cli.terminal import as_json, say
from viewer.errors import InputError
from viewer.follow.files import printable
from viewer.render.phrases import counted
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for
from viewer.store.store import Store
from viewer.store.usage_ledger import Ledger
from viewer.store.usage_sums import Selection, Sums
from viewer.usage.recording import record
from viewer.usage.report import Report, Row
from viewer.usage.tables import as_csv, as_text
from viewer.web.schemas.usage import FILTER_NAMES, UsageJson, UsageParams


def run(arguments: Namespace) -> int:
    config = load_config(arguments)
    params = UsageParams.parse({name: getattr(arguments, name) or "" for name in ("by", *FILTER_NAMES)})
    if arguments.forget:
        _refuse_blank_filters(arguments)
        forgotten = counted(_forget(config, params, arguments.paths), "request")
        say(f"Forgot {forgotten}. Any whose logs remain will be counted again.")
        return 0
    kept_folder = KeptFolder(config.state_folder)
    # Without a PATH, all that was ever recorded counts, whichever folder or machine it came from.
    roots = roots_for(config.paths, kept_folder) + config.mirrors
    within = Selection([*map(printable, roots)] if arguments.paths else None)

    def report(store: Store, _behind: int) -> list[Row]:
        with TemporaryDirectory() as folder:
            record(store, ledger := Ledger(config.state_folder).copy_to(Path(folder)), kept_folder)
            with ledger.reading() as db:
                sums = Sums(db)
                return Report(sums, params.selection(sums, within), config.rates, params.tzinfo).rows(params.by)

    with index_errors(f"the index in {config.state_folder}"):
        rows = in_index(config.paths, config.mirrors, config.state_folder, report)
    if arguments.json:
        say(as_json(UsageJson.of_rows(params.by, rows).as_dict()))
    elif arguments.csv:
        say(as_csv(params.by, rows), end="")
    else:
        say(as_text(params.by, rows) if rows else "No request matches.")
    return 0


def _refuse_blank_filters(arguments: Namespace) -> None:
    """Elsewhere a blank filter counts as not given. Here, a shell variable that is not set would delete every total."""
    given = [(f"--{name}", getattr(arguments, name)) for name in FILTER_NAMES]
    for name, text in given + [("PATH", path) for path in arguments.paths]:
        if text is not None and not text.strip():
            raise InputError(f"{name} is empty, so nothing was forgotten")


def _forget(config: Config, params: UsageParams, paths: list[str]) -> int:
    """The paths need not exist any more."""
    ledger, roots = Ledger(config.state_folder), [printable(str(Path(path).resolve())) for path in paths]
    if not ledger.path.exists():
        return 0
    with ledger.writing() as entries:
        sums = Sums(entries.db)
        selection = params.selection(sums, Selection(roots or None))
        return entries.forget(sums.chosen(selection), *selection.span, selection.model)
