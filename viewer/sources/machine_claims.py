"""Keeping the logs of different machines apart when they hold the same session id."""

import math
import os
from collections import defaultdict

from viewer.agents.adapter import Claim
from viewer.follow.mirrors import MirrorFolder
from viewer.store.mirror_ledger import first_seen


def by_machine(claims: dict[str, Claim], originals: dict[str, str]) -> list[tuple[str | None, dict[str, Claim]]]:
    """The claims of one id for each machine, with this one as None. The first machine keeps the id.

    That is this machine, or else the one whose log came first, so a machine cannot take over another's session.
    `originals` gives the original's path for each kept copy, and its own path for any other file.
    """
    groups: dict[MirrorFolder | None, dict[str, Claim]] = defaultdict(dict)
    for path, claim in claims.items():
        groups[MirrorFolder.holding(originals[path])][path] = claim

    def precedence(mirror: MirrorFolder | None) -> tuple[float, str]:
        if mirror is None:
            return -math.inf, ""
        paths = [os.fsencode(mirror.original_of(originals[path])) for path in groups[mirror]]
        return min(first_seen(mirror.ledger, path) for path in paths), mirror.path

    ordered = sorted(groups, key=precedence) if len(groups) > 1 else list(groups)
    return [(mirror.machine if mirror else None, groups[mirror]) for mirror in ordered]


def shared_id_note(holder: str | None) -> str:
    where = f"on {holder}" if holder else "on the viewer's own machine"
    return f"A session {where} has the same id. The two are kept apart, and this one has been given another id."
