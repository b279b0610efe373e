"""`session-viewer search`. It uses the index that `serve` keeps of the same paths, so only a first search is slow."""

from argparse import Namespace
from typing import NamedTuple

from viewer.cli.configuration import load_config
from viewer.cli.reading import index_errors
from viewer.cli.shared_index import in_index
from viewer.cli.terminal import as_json, say, warn, when
from viewer.model.search import Query
from viewer.queries.search import Result, Results, not_indexed, search
from viewer.render.phrases import counted, outcome_phrase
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
        found, unsearched, behind = in_index(config.paths, config.mirrors, config.state_folder, find)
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
