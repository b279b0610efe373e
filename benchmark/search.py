"""Measures the first complete answer to a search when there is no index yet, and searches for parts of words."""

import json
import os
import tempfile
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path

from benchmark.corpus import write_many
from benchmark.rules import spread
from benchmark.scale import QUERIES, Figures, Run, timed
from tests.support.logs import ClaudeLog

RARE_WORD = "writeLinearCommitChain"
# From the start, the middle and the end of words, and across two of them. Some are very common, and one is nowhere.
PARTS = (
    *("erro", "unctio", "mport", "onfig", "ytho", "imeou", "ommi", "equest", "tatus", "ing"),
    *("LinearCommit", "AssertionErr", "apply_disc", "ackage.js", "it statu", '"ot foun"', "EADM", "7f3", "racebac"),
    "zyzxnomatc",
)


def first_answer(logs: Path, state: Path, word: str) -> Figures:
    """It asks as often as a script might, from the moment that the server listens."""
    with closing(Run(logs, state)) as run:

        def ask() -> dict[str, list[object]]:
            answer: dict[str, list[object]] = run.server.get("/api/search", q=word, limit=1000)
            return answer

        figures: Figures = {
            "first_result_s": run.seconds_until(lambda: (answer := ask())["results"] or answer["complete"], 0.1),
            "complete_answer_s": run.seconds_until(lambda: ask()["complete"], 0.1),
            "results": len(ask()["results"]),
            "searchable_s": run.searchable(),
        }
        figures["results_when_searchable"] = len(ask()["results"])
        for name, queries in (("words", QUERIES), ("parts", PARTS)):
            for route, label in (("/api/search", "api"), ("/search", "page")):
                times = [timed(run.server.http.get, route, params={"q": query}) for query in queries]
                figures[f"{name}_{label}_ms"] = spread(times)
        return figures


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--many", default="500", help="a folder of many sessions, or the MB to invent")
    parser.add_argument("--word", default=RARE_WORD, help="a word that few of the logs have")
    arguments, _ = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["HOME"], scratch = temporary, Path(temporary)
        logs = Path(arguments.many)
        if arguments.many.isdigit():
            # Written first, so that it would be read last.
            ClaudeLog(logs := scratch / "many").say(f"Call {arguments.word}.")
            write_many(logs, int(arguments.many))
        print(json.dumps(first_answer(logs, scratch / "state", arguments.word), indent=2))


if __name__ == "__main__":
    main()
