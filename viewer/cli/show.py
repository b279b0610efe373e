"""`session-viewer show`."""

import textwrap
from argparse import Namespace

from viewer.cli.reading import read_once
from viewer.cli.terminal import as_json, say
from viewer.model.blocks import Block
from viewer.model.calls import one_line
from viewer.model.sessions import Session
from viewer.render.phrases import counted, duration, gap_summary, last_lines, outcome_phrase, speaker, status_words
from viewer.store.store import Store
from viewer.web.schemas.sessions import SessionWithBlocks


def run(arguments: Namespace) -> int:
    with read_once(arguments.paths, None) as store:
        if arguments.json:
            _print_json(store)
        else:
            for session in store.sessions.latest():
                _print_session(store, session)
    return 0


def _print_json(store: Store) -> None:
    """One session at a time, so that a large folder needs no more memory than its largest session."""
    say('{"sessions": [', end="")
    for index, session in enumerate(store.sessions.latest()):
        problems, blocks = store.sessions.skipped(session.id, limit=-1), store.blocks.after(session.id, 0)
        shown = SessionWithBlocks.of_session(session, problems, blocks=blocks).as_dict()
        say(f"{',' if index else ''}\n{as_json(shown)}", end="")
    say("\n]}")


def _print_session(store: Store, session: Session) -> None:
    say(f"# {session.title}")
    say(
        " · ".join(
            filter(None, [session.id, session.agent, session.machine, session.cwd, status_words(session.status_report)])
        )
    )
    remarks = [f"sub-agent of {session.parent}"] if session.parent else []
    remarks += [f"line {one.place.line}: {one.message}" for one in store.sessions.skipped(session.id, limit=-1)]
    remarks += [f"{count} of the unknown record kind {kind}" for kind, count in sorted(session.unknown_records.items())]
    remarks += [f"the last {session.waiting_bytes} bytes are a half-written line"] if session.waiting_bytes else []
    if session.plumbing_count:
        remarks.append(f"{counted(session.plumbing_count, 'call')} of plumbing (scripts and waits), listed by --json")
    for remark in [*remarks, *session.notes]:
        say(f"! {remark}")
    say()
    for block in (block for block in store.blocks.after(session.id, 0) if not block.plumbing):
        state = "" if block.shown_state == "current" else f"[{block.shown_state}] "
        first, _, rest = _describe(block).partition("\n")
        say(f"{f'{block.time:%H:%M:%S}Z' if block.time else '':9} {state}{first}")
        if rest:
            say(textwrap.indent(rest, " " * 12))
    say()


def _describe(block: Block) -> str:
    if block.questions:
        return "\n".join(f"Question: {one.text} → {one.answer or block.outcome}" for one in block.questions)
    if block.is_call:
        line = f"{block.tool} {one_line(block.target or '')} {outcome_phrase(block)}"
        return f"{line}\n{last_lines(block.last_output)}" if block.is_failure else line
    if block.type == "duration":
        return f"Turn took {duration(block.seconds or 0)}"
    words = gap_summary(block.gap) if block.gap else block.text or block.output or ""
    images = f" [{block.images} image(s)]" if block.images else ""
    return f"{speaker(block)}: {words}{images}".removesuffix(": ")
