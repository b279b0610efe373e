"""Logs that are one JSON document, which the agent rewrites at each change."""

from viewer.agents.records import Json, document_of
from viewer.follow.tail import open_tail
from viewer.model.blocks import Block, Place
from viewer.sources.line_reader import TextReader
from viewer.sources.reader import Feed, FileCursor, Progress, ReadRequest


class DocumentReader(TextReader):
    """The document is a single record, so it takes one batch whatever the budget. The adapter finds what is new."""

    def read(self, request: ReadRequest, feed: Feed) -> Progress:
        with self._open(request.stamps) as tail:
            if document := document_of(tail):
                feed(document)
            self.cursor = FileCursor(self.path, tail.stamp, 0, None)
            return Progress(tail.stamp.size, waiting_bytes=0 if document else tail.stamp.size)

    def record(self, place: Place) -> Json:
        with open_tail(self.path) as tail:
            if document := document_of(tail):
                return document.data
        raise ValueError("the document is incomplete")

    def size(self, place: Place) -> int:
        return self.cursor.stamp.size if self.cursor else 0

    def excerpt(self, block: Block, record: Json) -> list[Json]:
        return self.adapter.excerpt(block, record)
