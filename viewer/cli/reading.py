"""Running the pipeline once over some paths, for the commands that print."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from viewer.cli.terminal import Meter, warn
from viewer.errors import InputError
from viewer.follow.files import Listing, printable, scan
from viewer.hits.evaluate import Evaluator
from viewer.indexer.pipeline import Pipeline
from viewer.indexer.scheduler import Scheduler
from viewer.model.sessions import Session
from viewer.sources.catalog import Catalog
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for, usual_roots
from viewer.status.presence import PresenceMonitor
from viewer.store.connections import Readers, is_damage, temporary_store
from viewer.store.store import Store

_NAMED_FILES = 10
_MAX_LISTED_SESSIONS = 10


@contextmanager
def read_once(
    paths: Sequence[str], evaluator: Evaluator | None, kept_folder: KeptFolder | None = None
) -> Iterator[Store]:
    """A temporary index of the paths. With a kept folder, it includes the logs' kept copies and their sub-agents.

    If our code failed on a log, this raises on leaving, so that a command gives what it has and still does not succeed.
    """
    roots, store = roots_for(paths, kept_folder, families=bool(kept_folder)), temporary_store()
    with closing(store.db), index_errors("the temporary index"):
        pipeline = Pipeline(store, evaluator, kept_folder=kept_folder, roots=roots)
        catch_up(pipeline, None, roots, kept_folder)
        presence = PresenceMonitor(roots)
        presence.begin(pipeline.catalog.sources, store)
        pipeline.set_presence(presence.present, set())
        yield store
    if pipeline.has_failed:
        raise InputError("the viewer failed on a log, so the result is incomplete")


def choose_session(store: Store, wanted: str) -> Session:
    """`wanted` is an id, or a prefix that only one id has."""
    sessions = store.sessions.latest(tops=not wanted)
    matching = [one for one in sessions if wanted.lower() in (one.id.lower(), one.native_id.lower())]
    matching = matching or [one for one in sessions if one.id.startswith(wanted.lower())]
    tops = [one for one in matching if one.parent not in {other.id for other in matching}]
    if len(tops) == 1:
        return tops[0]
    if not tops:
        raise InputError(f"there is no session {wanted} in that path" if wanted else "there is no session in that path")
    listed = "".join(f"\n  {one.id}  {one.title}" for one in tops[:_MAX_LISTED_SESSIONS])
    raise InputError(f"there are {len(tops):,} sessions; choose one with --session. The latest:{listed}")


@contextmanager
def index_errors(name: str) -> Iterator[None]:
    """Report a full disk, a lock or damage as an `InputError`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError) or is_damage(error):
            raise InputError(f"cannot use {name}: {error}") from None
        raise


def catch_up(pipeline: Pipeline, index: Readers | None, roots: list[str], kept_folder: KeptFolder | None) -> None:
    """Read all that is new under the roots, with progress on a terminal."""
    listing = scan(kept_folder.with_copies(roots) if kept_folder else roots)
    pipeline.begin(listing.files)
    _check_roots(roots, listing, pipeline.catalog)
    size = sum(pipeline.catalog.sources[key].size for key in pipeline.pending)
    with closing(Scheduler(pipeline, index)) as scheduler, Meter("Reading logs, in MB", size // 10**6) as meter:
        scheduler.run_to_end(lambda: meter.show(pipeline.bytes_read // 10**6))
    _warn_of_unread(roots, listing, pipeline.catalog)


def _check_roots(roots: list[str], listing: Listing, catalog: Catalog) -> None:
    for root in roots:
        finding = entry.finding if (entry := catalog.entries.get(root)) else None
        # The agents' usual roots include a file of session titles. It is not a log, and that is no error.
        if (
            reason := catalog.members.failures.get(root)
            or listing.passed_over.get(root)
            or (finding and root not in usual_roots() and finding.reason)
        ):
            raise InputError(f"{printable(root)} was not read: {reason}")


def _warn_of_unread(roots: list[str], listing: Listing, catalog: Catalog) -> None:
    passed_over = sorted((listing.passed_over | catalog.passed_over).items())
    for path, reason in passed_over[:_NAMED_FILES]:
        warn(f"{printable(path)} was not read: {reason}")
    if len(passed_over) > _NAMED_FILES:
        warn(f"{len(passed_over) - _NAMED_FILES} more files were not read")
    if not catalog.sources:
        warn(f"no agent logs in {', '.join(map(printable, roots))}")
