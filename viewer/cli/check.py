"""`session-viewer check`."""

from argparse import Namespace
from collections import Counter

from viewer.cli.configuration import load_config
from viewer.cli.configured_rules import load_configured_rules
from viewer.cli.reading import read_once
from viewer.cli.terminal import as_json, say, warn, when
from viewer.errors import InputError
from viewer.hits.evaluate import Evaluator
from viewer.model.hits import SEVERITIES, Hit
from viewer.model.sessions import Session
from viewer.render.phrases import counted, duration, verdict_phrase
from viewer.web.schemas.hits import HitList


def run(arguments: Namespace) -> int:
    config = load_config(arguments)
    rules = load_configured_rules(config, arguments)
    for warning in rules.warnings_with(config.history):
        warn(f"warning: {warning}")
    with read_once(arguments.paths, Evaluator(rules, config.history)) as store:
        sessions = {session.id: session for session in store.sessions.latest()}
        hits, incomplete = store.hits.in_order(list(sessions)), store.hits.incomplete()
        _warn_of_problems(sessions)
        if arguments.json:
            say(as_json(HitList.of(hits=hits).as_dict()))
        else:
            _print_hits(hits, sessions)
    if incomplete:
        raise InputError("; ".join(incomplete))
    failing = SEVERITIES[SEVERITIES.index(arguments.fail_on) :] if arguments.fail_on else ()
    return int(any(hit.severity in failing for hit in hits))


def _warn_of_problems(sessions: dict[str, Session]) -> None:
    for session in sessions.values():
        if session.problem_count:
            warn(f"{session.path}: {counted(session.problem_count, 'line')} could not be read or checked")
    for note in dict.fromkeys(note for session in sessions.values() for note in session.notes):
        warn(note)


def _print_hits(hits: list[Hit], sessions: dict[str, Session]) -> None:
    for hit in hits:
        say(f"{hit.severity.upper()} {hit.rule} ({verdict_phrase(hit)})")
        say(f"  {sessions[hit.session].title} · {sessions[hit.session].path}")
        for earlier in hit.evidence:
            say(f"  {duration(earlier.seconds_before)} before: {earlier.tool} {earlier.summary}")
        say(f"  {when(hit.time)}: {hit.tool} {hit.summary}")
        say(f"  {hit.message}\n" if hit.message else "")
    found = Counter(hit.severity for hit in hits)
    tally = ", ".join(f"{found[severity]} {severity}" for severity in reversed(SEVERITIES) if found[severity])
    calls = counted(sum(session.call_count for session in sessions.values()), "call")
    say(f"{counted(len(hits), 'hit')}{f' ({tally})' if hits else ''} in {calls} of {counted(len(sessions), 'session')}")
