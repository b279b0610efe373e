"""Answering the requests that hooks hold, and what was decided."""

from datetime import UTC, datetime

from starlette.exceptions import HTTPException

from viewer.hooks.approvals import Answer, Approval, Conflict
from viewer.web.context import Context
from viewer.web.endpoint import Endpoint
from viewer.web.schemas.hooks import (
    AgentHooksJson,
    ApprovalJson,
    ApprovalList,
    DecisionBody,
    DecisionJson,
    DecisionList,
    HooksJson,
    RowLabels,
    RowRange,
)


def hooks(context: Context) -> HooksJson:
    """Whether each agent's hooks are installed and have been heard from."""
    services = context.services
    agents = [
        AgentHooksJson.of(setup, agent=setup.protocol.agent, installed=setup.installation is not None)
        for setup in services.hooks.setups.all()
    ]
    trouble = services.hook_listener.trouble or services.hooks.decisions.trouble
    return HooksJson(enforce=services.settings.enforce, trouble=trouble, agents=agents)


def approvals(context: Context) -> ApprovalList:
    """What waits for an answer here, what only a terminal can answer, and what a rule has just stopped."""
    waiting = (board := context.services.hooks.approvals).open()
    return ApprovalList(
        approvals=[_json(one) for one in waiting if one.is_answerable],
        in_terminal=[_json(one) for one in waiting if not one.is_answerable],
        denied=[_json(one) for one in board.denied()],
    )


def answer(context: Context, body: DecisionBody) -> None:
    """Allow or deny a request. It needs the secret."""
    given = Answer(body.decision == "allow", body.message.strip(), body.answers)
    try:
        context.services.hooks.approvals.answer(_approval(context), given)
    except Conflict as conflict:
        raise HTTPException(409, str(conflict)) from None


def retry(context: Context) -> None:
    """Let one identical retry of a denied call past the rules. It needs the secret."""
    try:
        context.services.hooks.approvals.grant_retry(_approval(context))
    except Conflict as conflict:
        raise HTTPException(409, str(conflict)) from None


def pairing(context: Context) -> None:
    """Check the secret. A key that has been used stays valid after a restart."""


def decisions(context: Context) -> DecisionList:
    """What rules and people decided about the calls of the session's family, oldest first."""
    store, root = context.store, context.store.sessions.family(context.session.id)[0]
    return DecisionList(
        decisions=[
            DecisionJson(
                time=datetime.fromtimestamp(one.time, UTC),
                outcome=one.outcome,
                rule=one.rule or None,
                message=one.message or None,
                session=call.session if call else root,
                block=call.block if call else None,
            )
            for one, call in context.services.hooks.decisions.with_calls(store, root)
            if one.outcome != "checked"
        ]
    )


def row_labels(context: Context, params: RowRange) -> RowLabels:
    calls = context.store.calls.in_orders(context.session.id, params.first, params.last)
    return RowLabels(labels=context.services.hooks.decisions.on_calls(context.store, context.session, calls))


def _approval(context: Context) -> Approval:
    if (found := context.services.hooks.approvals.get(context.path["approval"])) is None:
        raise HTTPException(404, "There is no such request. It may be from before the viewer was restarted.")
    return found


def _json(approval: Approval) -> ApprovalJson:
    call, ruling = approval.call, approval.ruling
    return ApprovalJson.of(
        approval,
        session=call.session,
        agent=call.protocol.agent,
        tool=call.block.tool,
        target=call.block.target or "",
        reason=ruling.reason or f"{call.protocol.label} asks for permission.",
        rule=ruling.rule or None,
        cwd=call.cwd,
        args=call.block.args or {},
    )


ROUTES = [
    Endpoint("/sessions/{session}/decisions", row_labels),
    Endpoint("/api/hooks", hooks),
    Endpoint("/api/pairing", pairing, ["PUT"], needs_secret=True),
    Endpoint("/api/approvals", approvals),
    Endpoint("/api/approvals/{approval}", answer, ["POST"], needs_secret=True),
    Endpoint("/api/approvals/{approval}/retry", retry, ["POST"], needs_secret=True),
    Endpoint("/api/sessions/{session}/decisions", decisions),
]
