"""Requests with chosen token counts."""

import uuid

SONNET = "claude-sonnet-4-6"


def spend(log, model=SONNET, *, fresh=0, output=0, read=0, written=0, at=None, id=None, part=None, **usage):
    usage |= {"input_tokens": fresh, "output_tokens": output}
    usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    content, stop = [part or {"type": "text", "text": "Done."}], "tool_use" if part else "end_turn"
    message = {"id": id or f"msg_{uuid.uuid4().hex}", "model": model, "content": content, "stop_reason": stop}
    log.record("assistant", at, message=message | {"usage": usage})


def log_cost(log, model, dollars, *, output, **fields):
    log.raw({"type": "cost-state", "modelUsage": {model: {"outputTokens": output, "costUSD": dollars}}} | fields)
