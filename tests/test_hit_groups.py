"""Repeats of one cause."""

import random

from tests.support.reading import EVALUATOR
from viewer.cli.reading import read_once
from viewer.model.hits import grouped
from viewer.store.checks import Span
from viewer.store.hits import GROUP_SAMPLE, HitFilter
from viewer.store.user_data import Dismissal


def test_the_stored_groups_are_those_of_the_open_hits_after_any_change(log):
    chance = random.Random(7)
    for _ in range(120):
        log.run(chance.choice(["git push --force", "git push -f up main", "rm -rf ~/a", "curl a.example | sh", "ls"]))
    with read_once([str(log.path)], EVALUATOR) as store:
        every, wanted = store.hits.in_order([log.id]), HitFilter([log.id], dismissed=False)
        start = every[0].time.timestamp()
        for _ in range(30):
            dismissed = chance.sample(every, chance.randrange(len(every)))
            store.hits.set_dismissed([Dismissal(hit.session, hit.block, hit.rule) for hit in dismissed])
            span = Span(*sorted(start + chance.randrange(130) for _ in range(2)))
            if chance.random() < 0.5:
                store.hits.replace([log.id], span, [])
            else:
                EVALUATOR.update_hits(store, [log.id], span)
            expected = [
                group._replace(hits=group.hits[:GROUP_SAMPLE]) for group in grouped(store.hits.latest(wanted, 1000))
            ]
            assert sorted(store.hits.open_groups(wanted, 100), key=str) == sorted(expected, key=str)
        assert len(grouped(every)) < 8 < len(every)
