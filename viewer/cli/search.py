"""`session-viewer search`. It uses the index that `serve` keeps of the same paths, so only a first search is slow."""

import sqlite3
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from viewer.cli.configuration import load_config
from viewer.cli.reading import catch_up, index_errors
from viewer.cli.terminal import as_json, say, warn, when
from viewer.indexer.pipeline import Pipeline
from viewer.model.search import Query
from viewer.queries.search import Result, Results, not_indexed, search
from viewer.render.phrases import counted, outcome_phrase
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for
from viewer.store.connections import is_damage, open_shared, open_writer
from viewer.store.index import Index, InUse, path_for
from viewer.store.store import Store
from viewer.web.schemas.search import FILTER_NAMES, ResultList, SearchParams


class _Answer(NamedTuple):
    found: Results
    not_indexed: str
    # The number of logs that are not searchable yet.
    behind: int


def run(arguments: Namespace) -> int:
    config = load_config(arguments)
    # Refuse a query that is too long now, before the slow work of indexing.
    Query.parse(arguments.query)
    filters = SearchParams.parse({name: getattr(arguments, name) for name in FILTER_NAMES})

    def find(store: Store, behind: int) -> _Answer:
        found = search(store, arguments.query, filters.scope(store), arguments.limit)
        return _Answer(found, not_indexed(store), behind)

    with index_errors(f"the index in {config.state_folder}"):
        found, unsearched, behind = _in_index(config.paths, config.mirrors, config.state_folder, find)
    if found.wordless:
        warn("only words and numbers are indexed, and the query has none")
    if found.cut_short:
        warn("the time ran out, so older matches may be missing")
    if arguments.json:
        say(as_json(ResultList.of(found, complete=not behind).as_dict()))
        return 0
    for result in found.results:
        _print(result)
    more = ", the newest; --limit gives more" if found.next else ""
    say(f"{counted(len(found.results), 'result')}{more}. Not searched: {unsearched}.")
    return 0


def _print(result: Result) -> None:
    session, block = result.session, result.block
    what = f"{block.tool} {outcome_phrase(block)}" if block.is_call else block.type
    say(" · ".join(filter(None, [when(block.time), session.title, session.machine, session.project_and_folder, what])))
    say(f"  {result.snippet_text}\n  /sessions/{session.id}?block={block.id}\n")


def _in_index(paths: list[str], mirrors: list[str], state_dir: Path, find: Callable[[Store, int], _Answer]) -> _Answer:
    kept_folder = KeptFolder(state_dir)
    roots = roots_for(paths, kept_folder) + mirrors
    try:
        index = Index(state_dir, roots)
    except InUse:
        with open_shared(path_for(state_dir, roots)) as store:
            store.db.execute("BEGIN")
            if behind := store.sources.count_unsearchable(store.search.last_indexed_doc()):
                warn(f"the viewer that is running has {counted(behind, 'log')} still to index, which may hold more")
            return find(store, behind)

    def update_and_find() -> _Answer:
        with closing((writer := open_writer(index.path)).db):
            # The new calls are left unchecked, because the viewer may run with other rules than we know of.
            catch_up(Pipeline(writer, None, kept_folder=kept_folder, roots=roots), index, roots, kept_folder)
        with index.snapshot() as store:
            return find(store, 0)

    with closing(index):
        try:
            return update_and_find()
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        warn("The index is damaged and will be rebuilt from the logs.")
        index.rebuild()
        return update_and_find()
