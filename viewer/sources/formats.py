"""Choosing the reader for a file."""

import os
from typing import Any

from viewer.agents.adapter import Adapter, Claim
from viewer.agents.container import is_member
from viewer.follow.database import WAL_SUFFIX
from viewer.sources.document_reader import DocumentReader
from viewer.sources.line_reader import LineReader
from viewer.sources.member_reader import MemberReader
from viewer.sources.reader import FileCursor, Reader
from viewer.sources.sqlite_reader import SqliteReader


def reader_for(adapter: type[Adapter[Any]], claim: Claim, path: str, file: int, cursor: FileCursor | None) -> Reader:
    if is_member(path):
        return MemberReader(adapter, path, file, cursor)
    if adapter.database and os.path.basename(path) == adapter.database.file_name:
        return SqliteReader(adapter, path, file, cursor)
    return (DocumentReader if claim.whole else LineReader)(adapter, path, file, cursor)


def has_reader(adapter: type[Adapter[Any]], path: str) -> bool:
    """A write-ahead log has none. It is part of a source only so that a change to it starts a read of its database."""
    return not (adapter.database and os.path.basename(path) == adapter.database.file_name + WAL_SUFFIX)
