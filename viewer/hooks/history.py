"""The calls that came before a reported call: those in the index and those that only hooks have reported, each once."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from viewer.hits.evaluate import Evaluator
from viewer.hooks.calls import ReportedCall
from viewer.hooks.matchup import SAME_RUN_S, match_up
from viewer.model.calls import Call
from viewer.store.store import Store


class History(NamedTuple):
    # Oldest first.
    earlier: list[Call]
    # The calls that were reported after this one, so they run beside it.
    beside: list[Call]
    # The calls that the log has after this one, and no hook has reported yet. They may run beside it, or after it.
    expected: list[Call]
    # For each session, the calls of each tool that are older than any of these.
    older_counts: dict[str, Counter[str]]


def history_of(
    current: ReportedCall, reported: list[ReportedCall], store: Store | None, evaluator: Evaluator
) -> History:
    rules, since = evaluator.rules, current.at - evaluator.rules.longest_window - 1
    others = [
        one for one in reported if one is not current and (one.at >= since or rules.counts_calls or one.has_secrets)
    ]
    # Older calls still count for a rule that counts calls or follows secrets, and must be found in the log too.
    start = min([since, *(one.at - SAME_RUN_S for one in others)])
    logged, older = _logged(store, current.root, start, evaluator) if store else ([], {})
    # Only the log says which branch a command runs on.
    if current.block.kind == "shell" and store and (session := store.sessions.get(current.session)):
        current.block.branch = session.branch
    twins = match_up([one.sighting for one in others], logged, SAME_RUN_S)
    taken = set(map(id, twins.values()))
    earlier, expected = _around_current(current, [call for call in logged if id(call) not in taken])
    beside = []
    for index, one in enumerate(others):
        twin = twins.get(index)
        if one.at > current.at:
            beside.append(replace(one.call, at=current.at))
        else:
            earlier.append(twin if twin and twin.outcome != "unfinished" else one.call)
    return History(sorted(earlier, key=lambda call: (call.at, call.session, call.order)), beside, expected, older)


def _around_current(current: ReportedCall, logged: list[Call]) -> tuple[list[Call], list[Call]]:
    """The calls before it and after it. An agent may log a whole batch before it runs any of it."""
    pending = [call for call in logged if call.outcome == "unfinished"]
    if (own := match_up([current.sighting], pending).get(0)) is None:
        return logged, []
    later = [call for call in pending if call.session == own.session and call.order > own.order]
    left_out = set(map(id, [own, *later]))
    return [call for call in logged if id(call) not in left_out], later


def _logged(store: Store, root: str, start: float, evaluator: Evaluator) -> tuple[list[Call], dict[str, Counter[str]]]:
    """The family's latest calls since `start` and, if a rule needs them, the counts of the others."""
    rules, family = evaluator.rules, store.sessions.family(root)
    calls = evaluator.calls_before(store, family, start, float("inf"), evaluator.history_size + 1)
    older = {
        session: store.calls.counts(session, float("inf"))
        - Counter(one.tool for one in calls if one.session == session)
        for session in (family if rules.counts_calls else ())
    }
    return calls, older
