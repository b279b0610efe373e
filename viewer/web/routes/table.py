"""All routes, in the order in which they are tried."""

from viewer.web.routes import (
    alerts,
    block_parts,
    export,
    hits,
    hooks,
    keep,
    machines,
    openapi,
    raw_log,
    review,
    rules,
    scratchpad,
    search,
    sessions,
    static,
    status,
    streams,
    summary,
    transcript,
    turns,
    usage,
)

_MODULES = (
    *(sessions, transcript, block_parts, raw_log, summary, review, usage, scratchpad, export, keep),
    *(search, hits, hooks, rules, status, machines, turns, alerts, streams, static, openapi),
)
ROUTES = [route for module in _MODULES for route in module.ROUTES]
