"""What keeps the viewer from knowing that nothing needs the user."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from viewer.agents.registry import ADAPTERS
from viewer.model.sessions import Session
from viewer.render.phrases import counted
from viewer.services import Services
from viewer.status.queue import CANDIDATES, Queue
from viewer.store.store import Store
from viewer.web.hook_panes import unlisted_requests

# Most calls return sooner than this, unless they wait for permission.
SLOW_CALL = timedelta(seconds=10)
_NAMED_MACHINES = 5


class BlindSpot(NamedTuple):
    text: str
    # The label and the address of a link to the details.
    link: str = ""
    url: str = ""


def blind_spots(services: Services, store: Store, queue: Queue) -> list[BlindSpot]:
    """The one list of reasons for which the home page does not say "Nothing needs you"."""
    in_sources = [*_in_machines(services), *_in_logs(services)]
    return [
        *in_sources,
        *_in_rules(services, store),
        *_in_queue(queue),
        *_in_budgets(services),
        *_in_hooks(services, store),
    ]


def _in_machines(services: Services) -> Iterator[BlindSpot]:
    if (problem := services.machines.database_problem) != "":
        yield BlindSpot(f"It {'cannot use' if problem else 'is still connecting to'} the database.")
    names: dict[str, list[str]] = defaultdict(list)
    for machine in services.machines.all():
        if not (machine.connected or machine.finished):
            names["It cannot reach" if machine.problem else "It is still connecting to"].append(machine.name)
        elif machine.behind:
            names["Logs are still arriving from"].append(machine.name)
        if machine.refused:
            names["It has refused something from"].append(machine.name)
    for words, named in names.items():
        more = f" and {counted(len(named) - _NAMED_MACHINES, 'more machine')}" if named[_NAMED_MACHINES:] else ""
        yield BlindSpot(f"{words} {', '.join(named[:_NAMED_MACHINES])}{more}.")


def _in_logs(services: Services) -> Iterator[BlindSpot]:
    state = services.indexer.state
    if state.trouble:
        yield BlindSpot("Part of the viewer has stopped working, as the notice above explains.")
    if not state.progress.begun or state.progress.done < state.progress.total:
        yield BlindSpot("Logs are still being read.")
    if unread := len(state.unread_files) + len(services.machines.unread()):
        yield BlindSpot(f"It has not read {counted(unread, 'file')}.", "See why", "#passed-over")


def _in_rules(services: Services, store: Store) -> Iterator[BlindSpot]:
    state = services.indexer.state
    if services.rules.error:
        yield BlindSpot("A rule file is broken, so its latest changes do not apply.", "See the error", "/rules")
    if store.hits.incomplete():
        yield BlindSpot("Some calls could not be checked against every rule.", "See why", "/rules")
    if state.checking and state.progress.done == state.progress.total:
        yield BlindSpot("Calls are still being checked against the rules.")


def _in_hooks(services: Services, store: Store) -> Iterator[BlindSpot]:
    if unlisted := unlisted_requests(services, store):
        text = f"It has no log yet for {counted(len(unlisted), 'request')} that hooks reported."
        yield BlindSpot(text, "See Requests", "#approvals")


def _in_queue(queue: Queue) -> Iterator[BlindSpot]:
    if queue.capped:
        text = f"Only the latest {CANDIDATES} sessions of each status, and {CANDIDATES} serious hits, were looked at."
        yield BlindSpot(text, "The history has all", "/history")
    doubts: Counter[str] = Counter()
    for top in (entry.session for entry in queue.working):
        reasons = (_why_it_may_be_at_a_prompt(member, top) for member in queue.working_members[top.id])
        if reason := min(filter(None, reasons), default=None):
            doubts[reason] += 1
    for reason, count in sorted(doubts.items()):
        yield BlindSpot(f"{counted(count, 'session')} under Working may be waiting for permission: {reason}.")


def _in_budgets(services: Services) -> Iterator[BlindSpot]:
    if services.usage.trouble and services.usage.has_budget:
        yield BlindSpot(f"Budgets are not being checked. {services.usage.trouble}")
    if unpriced := services.usage.budget_check.unpriced_tokens:
        yield BlindSpot(
            f"Budgets leave out {counted(unpriced, 'recent token')} with no price.", "See which", "/usage?by=model"
        )


def _why_it_may_be_at_a_prompt(session: Session, top: Session) -> str | None:
    """In a log alone, a permission prompt looks like a slow call. `session` is `top` or a sub-agent that runs in it."""
    is_interactive = ADAPTERS[session.agent].resume and session.may_ask and top.may_ask
    is_slow = session.updated is not None and datetime.now(UTC) - session.updated > SLOW_CALL
    if session.reported or top.reported or not (is_interactive and session.action and is_slow):
        return None
    presence = session.presence or top.presence
    if not (presence and presence.alive):
        return "a call has no result, and the agent's process cannot be seen"
    if presence.may_be_asking:
        return "a web request or another tool has no result, and the agent does not report its prompts"
    return None
