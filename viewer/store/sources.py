"""Files, checkpoints and adapters' memos. Their JSON is ASCII, as file names need not be UTF-8."""

import json
import os
from typing import Any

from viewer.store.table import Table


class Sources(Table):
    def files(self) -> dict[str, Any]:
        rows = self._db.execute("SELECT path, entry FROM files")
        return {os.fsdecode(row["path"]): json.loads(row["entry"]) for row in rows}

    def save_files(self, entries: dict[str, Any]) -> None:
        """An entry of None removes the file."""
        for path, entry in entries.items():
            if entry is None:
                self._db.execute("DELETE FROM files WHERE path = ?", [os.fsencode(path)])
            else:
                self._db.execute("REPLACE INTO files VALUES (?, ?)", [os.fsencode(path), json.dumps(entry)])

    def signatures(self) -> dict[str, str]:
        return {row["key"]: row["signature"] for row in self._db.execute("SELECT key, signature FROM sources")}

    def checkpoint(self, key: str) -> Any:
        return json.loads(self._value("SELECT checkpoint FROM sources WHERE key = ?", key) or "null")

    def save(self, key: str, signature: str, doc: int, checkpoint: Any, memos: dict[str, str]) -> None:
        self._insert("REPLACE INTO sources", [(key, signature, doc, json.dumps(checkpoint))])
        self._insert("REPLACE INTO memos", [(key, *memo) for memo in memos.items()])

    def count_read_after(self, doc: int) -> int:
        """Those that have been read to their end, and have blocks past `doc`."""
        return int(self._value("SELECT count(*) FROM sources WHERE doc > ? AND signature != ''", doc))

    def count_unsearchable(self, doc: int) -> int:
        """Those that have been found, and are unread or have blocks past `doc`."""
        # In a file's entry, this is the id of its finding's claim.
        claimed = "SELECT json_extract(entry, '$[1][1][0]') AS id FROM files WHERE id IS NOT NULL"
        done = "SELECT key FROM sources WHERE doc <= ? AND signature != ''"
        return int(self._value(f"SELECT count(*) FROM ({claimed} EXCEPT {done})", doc))

    def mark(self, key: str, signature: str) -> None:
        self._db.execute("UPDATE sources SET signature = ? WHERE key = ?", [signature, key])

    def memo(self, source: str, key: str) -> str | None:
        value: str | None = self._value("SELECT value FROM memos WHERE source = ? AND key = ?", source, key)
        return value

    def remove(self, key: str) -> None:
        self._db.execute("DELETE FROM sources WHERE key = ?", [key])
        self._db.execute("DELETE FROM memos WHERE source = ?", [key])
