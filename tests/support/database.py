"""An Ouroboros chat database, written by another process as SQLite's locks require."""

import json
import subprocess
import sys

_PROGRAM = """
import sqlite3, sys
for line in sys.stdin:
    try:
        exec(line)
        print("ok", flush=True)
    except sqlite3.Error as error:
        print(error, flush=True)
"""


class Writer:
    def __init__(self, folder, journal_mode="WAL"):
        self.path, self.rows = folder / "state/dialog.sqlite", 0
        self.path.parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-c", _PROGRAM]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.connect()
        self.sql(f"PRAGMA journal_mode = {journal_mode}")
        self.sql("CREATE TABLE dialogue (stream, seq, body, PRIMARY KEY (stream, seq))")

    def send(self, code):
        """Start a line of Python in the writer. `wait` waits for its end."""
        self.process.stdin.write(f"{code}\n")
        self.process.stdin.flush()

    def wait(self):
        assert self.process.stdout.readline() == "ok\n"

    def run(self, code):
        self.send(code)
        self.wait()

    def connect(self):
        self.run(f"db = sqlite3.connect({str(self.path)!r}, isolation_level=None)")

    def disconnect(self):
        self.run("db.close()")

    def sql(self, script):
        self.run(f"db.executescript({script!r})")

    def insertion(self, *texts, stream="chat", **fields):
        """The code that commits a message for each text."""
        values = []
        for text in texts:
            self.rows += 1
            row = {"ts": f"2026-03-02T12:00:00.{self.rows:03}Z", "task_id": "one", "direction": "out", "text": text}
            values.append(f"('{stream}', {self.rows * 9}, '{json.dumps(row | fields)}')")
        return f"db.execute({'INSERT INTO dialogue VALUES ' + ', '.join(values)!r})"

    def say(self, *texts, **fields):
        self.run(self.insertion(*texts, **fields))

    def files(self):
        return sorted(path.name.removeprefix("dialog.") for path in self.path.parent.iterdir())

    def close(self):
        """End the process as a crash would."""
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
