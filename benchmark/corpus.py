"""Invented logs of a given size. Words follow Zipf's law, and no two commands or outputs are alike."""

import random
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

from tests.support.logs import ClaudeLog

COMMON = (
    *("the", "to", "error", "test", "import", "function", "git", "not", "file", "config", "status", "found"),
    *("commit", "python", "request", "timeout"),
)
WORDS = [*COMMON, *(f"w{number:x}" for number in range(30_000))]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
SESSION_BYTES = 400_000


def write_session(folder: Path, size: int, seed: int) -> ClaudeLog:
    chance = random.Random(seed)
    log = ClaudeLog(folder, cwd=f"/work/project{seed % 40}", start=datetime.now(UTC) - timedelta(days=60, hours=seed))

    def words(count: int) -> str:
        return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=count))

    while not log.path.exists() or log.path.stat().st_size < size:
        log.prompt(words(30))
        for _ in range(6):
            path, output = f"src/{words(1)}.py", "\n".join(words(12) for _ in range(chance.choice([2, 10, 30, 120])))
            command = chance.choice([f"pytest -q {path}", f"grep -rn '{words(2)}' src | head", f"git diff -- {path}"])
            call = log.call(*chance.choice([("Bash", {"command": command}), ("Read", {"file_path": path})]))
            # As in real logs, a result is there twice.
            log.result(call, output, error=chance.random() < 0.05, toolUseResult={"stdout": output})
        log.say(words(80))
    return log


def write_many(folder: Path, megabytes: int) -> None:
    for number in range(megabytes * 10**6 // SESSION_BYTES):
        write_session(folder / f"project{number % 40}", SESSION_BYTES, number)
