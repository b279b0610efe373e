"""The Markdown export. Prose from the log is rewritten by `prose.py`, and all its other text is put in code."""

from viewer.agents.registry import ADAPTERS
from viewer.export.markup import fenced, paragraphs, span
from viewer.export.prose import prose, quoted
from viewer.export.selection import Entry, Part, Selection
from viewer.model.blocks import Block
from viewer.model.hits import CallRef, Hit
from viewer.render import rows
from viewer.render.phrases import counted, duration, gap_summary, masking_note, speaker, verdict_phrase

ENDINGS, MEDIA_TYPE = ("md", "markdown"), "text/markdown"
_INLINE_CHARS = 100


def opening(selection: Selection, masked: bool) -> str:
    lines = [
        f"# {span(selection.session.title)}",
        f"{selection.description}. {masking_note(masked)} Times are in UTC.",
    ]
    return paragraphs([*lines, *(["## Hits", *map(_hit, selection.hits)] if selection.hits else [])])


def heading(selection: Selection, part: Part) -> str:
    session = part.session
    facts = [
        ADAPTERS[session.agent].label,
        *map(span, filter(None, [session.machine, session.cwd, session.branch, session.model])),
    ]
    remarks = [f"Line {one.place.line} could not be read: {span(one.message)}" for one in selection.problems(part)]
    remarks += [
        f"{counted(count, 'record')} of the unknown kind {span(kind)}"
        for kind, count in session.unknown_records.items()
    ]
    remarks += map(span, session.notes)
    title = f"## {'Sub-agent' if session.parent else 'Session'} {span(session.title)}"
    return paragraphs([title, " · ".join([*facts, span(session.id)]), "\n".join(f"- {one}" for one in remarks)])


def left_out(count: int) -> str:
    return f"*[{counted(count, 'block')} not in this export]*\n\n"


def entry(selection: Selection, part: Part, entry: Entry) -> list[str]:
    block = entry.block
    name = span(block.tool or block.label or "") if block.tool or block.label else speaker(block)
    facts = [
        name,
        block.shown_outcome if block.is_call else None,
        block.shown_result if block.shown_result != block.shown_outcome else None,
        duration(block.shown_seconds) if block.shown_seconds is not None else None,
        f"{block.time:%Y-%m-%d %H:%M:%S}" if block.time else None,
        block.shown_state if block.shown_state != "current" else None,
    ]
    images = f"*[{counted(block.images, 'image')}, only in the HTML export]*" if block.images else ""
    trouble = span(entry.trouble) if entry.trouble else ""
    return [
        paragraphs(
            [
                f"{'####' if block.plumbing else '###'} {' · '.join(filter(None, facts))}",
                *_content(block),
                images,
                trouble,
            ]
        )
    ]


def closing() -> str:
    return ""


def _content(block: Block) -> list[str]:
    parts = [gap_summary(block.gap)] if block.gap else []
    parts += [_text(block, block.text)] if block.text else []
    for asked in block.questions or []:
        parts += [f"Options: {', '.join(map(span, asked.options))}"] if asked.options else []
        parts += [f"Answer: {span(asked.answer)}"] if asked.answer else []
    for argument in rows.arguments_of(block) if block.type == "tool_call" else []:
        parts += _argument(*argument)
    for diff in block.diffs or []:
        parts += [f"Change to {span(diff.path)}:", fenced(diff.text, "diff")]
        parts += [f"*[{counted(diff.omitted_lines, 'more line')}]*"] if diff.omitted_lines else []
    parts += ["Output:", fenced(block.output)] if block.output else []
    return [*parts, "Later:", fenced(block.later_output)] if block.later_output else parts


def _text(block: Block, text: str) -> str:
    """As on the page, only what a model wrote is taken for Markdown."""
    if block.type not in ("user", "system") or block.label == "Brief":
        return prose(text)
    return quoted(text) if block.type == "user" else fenced(text)


def _argument(name: str, text: str, language: str) -> list[str]:
    if len(text) < _INLINE_CHARS and "\n" not in text and not language:
        return [f"{span(name)}: {span(text)}"]
    return [fenced(text, language)] if name == "$" else [f"{span(name)}:", fenced(text, language)]


def _hit(hit: Hit) -> str:
    dismissed = ", dismissed" if hit.dismissed else ""
    message = f" {span(hit.message)}" if hit.message else ""
    about = f"**{hit.severity.upper()}** {span(hit.rule)}: {verdict_phrase(hit)}{dismissed}.{message}"
    return "\n".join([about, "", *map(_reference, hit.evidence), _reference(hit)])


def _reference(call: CallRef) -> str:
    time = f"{call.time:%Y-%m-%d %H:%M:%S} " if call.time else ""
    return f"- {time}{span(f'{call.tool} {call.summary}')}"
