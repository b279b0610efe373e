"""The index that `serve` keeps of some paths, for commands that would otherwise read every log at each run."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from viewer.cli.reading import catch_up
from viewer.cli.terminal import warn
from viewer.indexer.pipeline import Pipeline
from viewer.render.phrases import counted
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.roots import roots_for
from viewer.store.connections import is_damage, open_shared, open_writer
from viewer.store.index import Index, InUse, path_for
from viewer.store.store import Store

T = TypeVar("T")


def in_index(paths: list[str], mirrors: list[str], state_dir: Path, find: Callable[[Store, int], T]) -> T:
    """Calls `find` with a snapshot, and the number of logs that a running viewer has still to index."""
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

    def update_and_find() -> T:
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
