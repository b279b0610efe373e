"""Running the pipeline once over some paths, for the commands that print."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from viewer.cli.terminal import warn
from viewer.errors import InputError
from viewer.follow.files import printable, scan
from viewer.live.attendance import Attendance
from viewer.live.judging import Judge
from viewer.live.pipeline import Pipeline
from viewer.live.settings import roots_for
from viewer.store.index import temporary_store
from viewer.store.store import Store

_NAMED_FILES = 10


@contextmanager
def read_once(paths: Sequence[str], judge: Judge) -> Iterator[Store]:
    roots, store = roots_for(paths), temporary_store()
    with closing(store.db):
        listing, pipeline = scan(roots), Pipeline(store, judge)
        pipeline.begin(listing.files)
        for root in roots:
            entry = pipeline.catalog.entries.get(root)
            if reason := listing.passed_over.get(root) or (entry and entry.finding.reason):
                raise InputError(f"{printable(root)} was not read: {reason}")
        passed_over = sorted((listing.passed_over | pipeline.catalog.passed_over()).items())
        for path, reason in passed_over[:_NAMED_FILES]:
            warn(f"{printable(path)} was not read: {reason}")
        if len(passed_over) > _NAMED_FILES:
            warn(f"{len(passed_over) - _NAMED_FILES} more files were not read")
        if not pipeline.pending:
            warn(f"no agent logs in {', '.join(map(printable, roots))}")
        attendance = Attendance(roots)
        attendance.expect(pipeline.catalog.sources.values())
        attendance.look()
        pipeline.attend(attendance.present, [])
        _drain(pipeline)
        yield store


def _drain(pipeline: Pipeline) -> None:
    total = len(pipeline.pending)
    shown = total > 20 and sys.stderr.isatty()
    while pipeline.pending:
        pipeline.step(next(iter(pipeline.pending)))
        if shown:
            print(f"\rReading logs: {total - len(pipeline.pending)} of {total}", end="", file=sys.stderr)
    if shown:
        print("\r\x1b[K", end="", file=sys.stderr)
