"""Where one session's money went: the cost of each turn, and estimates of what was wasted. It needs the log."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

from viewer.model.blocks import Block
from viewer.model.cost import Cost
from viewer.model.sessions import AVERAGED, Session, Tokens
from viewer.queries.cost import logged_rates, total_of, with_logged
from viewer.queries.prices import Prices, price
from viewer.render.phrases import compact, counted, duration
from viewer.status.causes import LOOP_FAILURES
from viewer.store.store import Store
from viewer.store.usage import Request, RequestGroup

# The shortest time for which providers keep a prompt in their cache.
CACHE_LASTS_S = 300
# Smaller rewrites and outputs are not listed.
LARGE_TOKENS = 5_000
# A context that falls below this share of its size has been compacted or rewound.
_SHRUNK = 0.8


class TurnCost(NamedTuple):
    # None for the requests before any prompt.
    prompt: Block | None
    cost: Cost


class Waste(NamedTuple):
    kind: Literal["cache", "loop", "output"]
    session: Session
    block: Block
    text: str
    tokens: int
    dollars: float | None

    @property
    def url(self) -> str:
        return f"/sessions/{self.session.id}?block={self.block.id}"


class Breakdown:
    """Of a session with its sub-agents."""

    def __init__(self, store: Store, session: Session, prices: Prices) -> None:
        self._store, self._session = store, session
        rates = logged_rates(store, session)
        self._logs = [_Log(store, one, prices, rates) for one in (session, *store.sessions.descendants(session.id))]

    def turns(self) -> list[TurnCost]:
        """In order. The session's own requests belong to a turn by their place, and a sub-agent's by their time."""
        prompts = self._store.blocks.after(self._session.id, 0, -1, "causes")
        prompts = [one for one in prompts if one.shown_state != "inherited"]
        positions = [one.appeared for one in prompts]
        times = [one.time.timestamp() if one.time else -math.inf for one in prompts]
        costs = defaultdict[int, Cost](Cost)
        for log in self._logs:
            for position, group in log.requests:
                by_place = log.session is self._session and position != AVERAGED
                turn = bisect_right(positions, position) if by_place else bisect_right(times, group.at)
                costs[turn].add(log.cost(group))
        return [TurnCost(prompts[turn - 1] if turn else None, cost) for turn, cost in sorted(costs.items())]

    def waste(self, since: float = -math.inf, until: float = math.inf) -> list[Waste]:
        """The dearest first."""
        found = [one for log in self._logs for one in (*log.rewrites(), *log.loops(), *log.outputs())]
        return ranked([one for one in found if not one.block.time or since <= one.block.time.timestamp() < until])


def ranked(waste: list[Waste]) -> list[Waste]:
    return sorted(waste, key=lambda one: (-(one.dollars or 0), -one.tokens))


class _Log:
    """The requests of one session, without its sub-agents."""

    def __init__(self, store: Store, session: Session, prices: Prices, rates: Mapping[str, float]) -> None:
        self._store, self.session, self._prices, self._rates = store, session, prices, rates
        self.requests = store.usage.each(session.id)
        self._sized = [one for one in self.requests if one.position != AVERAGED and one.group.tokens.context]

    def cost(self, group: RequestGroup) -> Cost:
        return price(with_logged(group, self._rates), self._prices)

    def rewrites(self) -> Iterator[Waste]:
        """What was in the cache and is paid for in full again, as it expired or the start of the context changed."""
        for (earlier, before), (position, after) in pairwise(self._sized):
            was_cached = before.tokens.cache_read or before.tokens.cache_write
            if not was_cached or before.model != after.model or _has_shrunk(before, after):
                continue
            pause, tokens = after.at - before.at if before.at else 0, after.tokens
            lost = max(0, before.tokens.context - tokens.cache_read)
            written = min(lost, tokens.cache_write)
            # Providers that log no writes also miss their cache by chance, so only a miss after a pause counts.
            fresh = min(lost - written, tokens.input) if pause > CACHE_LASTS_S else 0
            if fresh + written < LARGE_TOKENS:
                continue
            if block := self._store.blocks.cause_between(self.session.id, earlier, position):
                when = f"after a pause of {duration(pause)}" if pause > CACHE_LASTS_S else "with no pause"
                cached = tokens.plus(Tokens(input=-fresh, cache_write=-written, cache_read=fresh + written))
                text = f"Cache of {compact(fresh + written)} tokens rewritten {when}"
                yield Waste("cache", self.session, block, text, fresh + written, self._saving(after, cached))

    def loops(self) -> Iterator[Waste]:
        """The requests that made the same call again after it had failed, with no success between."""
        if self.session.failure_count < LOOP_FAILURES:
            return
        runs, ended = defaultdict[tuple[str, str], list[int]](list), []
        for call in self._store.calls.between([self.session.id], 0, math.inf, arguments=False):
            if call.kind != "other" and call.failed:
                runs[call.tool, call.target].append(call.order)
            elif call.outcome == "ok":
                ended.append(runs.pop((call.tool, call.target), []))
        positions, counted_already = [one.position for one in self._sized], set[int]()
        for orders in (run for run in (*ended, *runs.values()) if len(run) >= LOOP_FAILURES):
            blocks = [block for order in orders if (block := self._store.blocks.at_order(self.session.id, order))]
            repeats = {bisect_left(positions, one.appeared) for one in blocks[1:]} - counted_already - {len(positions)}
            counted_already |= repeats
            if repeats:
                cost = total_of(self.cost(self._sized[number].group) for number in repeats)
                text = f"The same call failed {len(orders)} times"
                yield Waste(
                    "loop", self.session, blocks[0], text, cost.tokens.context + cost.tokens.output, cost.dollars
                )

    def outputs(self) -> Iterator[Waste]:
        """What calls added to the context, which every later request pays for until the context is compacted."""
        later, dollars_per_token = 0, 0.0
        for before, after in reversed(list(pairwise(self._sized))):
            group = after.group
            later, dollars_per_token = later + 1, dollars_per_token + self._read_rate(group)
            added = group.tokens.context - before.group.tokens.context - before.group.tokens.output
            if _has_shrunk(before.group, group):
                later, dollars_per_token = 0, 0.0
            elif added >= LARGE_TOKENS and (block := self._largest_output(before, added)):
                text = f"An output of about {compact(added)} tokens, carried through {counted(later, 'request')}"
                yield Waste("output", self.session, block, text, added * later, added * dollars_per_token or None)

    def _largest_output(self, before: Request, added: int) -> Block | None:
        """Of the calls that the earlier request made. None if they are too short to explain what was added."""
        earlier = bisect_left(self._sized, before.position, key=lambda one: one.position)
        start = self._sized[earlier - 1].position if earlier else -1
        calls = self._store.blocks.calls_appeared(self.session.id, start, before.position)
        sizes = {len(one.output or "") + (one.output_omitted or 0) + added * bool(one.images): one for one in calls}
        return sizes[max(sizes)] if sum(sizes) >= added else None

    def _read_rate(self, group: RequestGroup) -> float:
        """What one more token of context would have cost in this request."""
        one_more = Tokens(cache_read=1) if group.tokens.cache_read else Tokens(input=1)
        return self._saving(group, group.tokens.plus(one_more, -1)) or 0

    def _saving(self, group: RequestGroup, tokens: Tokens) -> float | None:
        """How much less the request would have cost with these tokens, at the same rates."""
        logged = group.logged and group.logged * tokens.weight / group.tokens.weight
        other = with_logged(group._replace(tokens=tokens, logged=logged), self._rates)
        actual, cheaper = self.cost(group).dollars, price(other, self._prices, group.tokens.context).dollars
        return None if actual is None or cheaper is None else actual - cheaper


def _has_shrunk(before: RequestGroup, after: RequestGroup) -> bool:
    return after.tokens.context < before.tokens.context * _SHRUNK
