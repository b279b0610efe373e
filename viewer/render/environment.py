"""The Jinja environment, with the filters that turn log text into HTML."""

from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from viewer import limits
from viewer.agents.registry import ADAPTERS
from viewer.model.blocks import FILTERS
from viewer.model.calls import one_line
from viewer.model.sessions import folder_name
from viewer.projects.labels import Project
from viewer.render import ansi, chart, code, diff, phrases, resume, rows, secrets, terminals
from viewer.render.assets import HOME, static_prefix
from viewer.render.exact import exact, exact_diff
from viewer.render.markdown import markdown
from viewer.scratchpad import format as caps
from viewer.secrets.fingerprints import Known
from viewer.secrets.recognise import may_hold_one
from viewer.version import __version__

_SESSION_PAGE = ("base", "controls", "session", "sidebar")
_SHORT_CHARS = 100


class _BytecodeCache(FileSystemBytecodeCache):
    """Compiled templates, in the user's temporary folder. Without them a first page takes half a second more."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _clock(time: datetime | None, form: str = "clock") -> Markup:
    """In UTC; the page's script rewrites it in the reader's zone."""
    if time is None:
        return Markup()
    shown = f"{time:%H:%M:%S}" if form == "clock" else f"{time:%Y-%m-%d %H:%M:%S}"
    return Markup(f'<time datetime="{time.isoformat()}" data-form="{form}">{shown} UTC</time>')


def _project_option(project: Project) -> tuple[str, str]:
    """Its value and text in a filter. A value that `_finalize` would change would select nothing."""
    return project.value if _is_plain(project.value, secrets.current_masks().known) else project.id, project.label


def _finalize(value: object) -> object:
    """Clears all text that a template prints of escapes, invisible characters and secrets."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return "" if value is None else value
    if len(value) < _SHORT_CHARS and _is_plain(value, secrets.current_masks().known):
        return value
    return ansi.plain(value)


@lru_cache(maxsize=2048)
def _is_plain(text: str, known: Known) -> bool:
    """Cached, since templates print the same ids and labels many times."""
    return text.isprintable() and not may_hold_one(text) and not any(known.find(text))


environment = Environment(
    loader=FileSystemLoader(HOME / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
with suppress(OSError, RuntimeError):
    environment.bytecode_cache = _BytecodeCache(pattern=f"session-viewer-{__version__}-%s")
environment.filters |= {
    "markdown": markdown,
    "coloured": ansi.coloured,
    "highlighted": code.highlighted,
    "listing": code.listing,
    "diff_rows": diff.rows_of,
    "hunk_rows": diff.hunk_rows,
    "side_by_side": diff.side_by_side,
    "exact": exact,
    "exact_diff": exact_diff,
    "clock": _clock,
    "paired": lambda values: ((value, value) for value in values),
    "lookup": lambda key, table: table[key],
    # What the reader typed goes back into its field, and into links that repeat it, unmasked.
    "typed": lambda text: escape("".join(filter(str.isprintable, text))),
    "one_line": ansi.masked_line,
    "part_of": ansi.masked_part,
    "cut": ansi.masked_start,
    "last_lines": lambda output: phrases.last_lines(ansi.masked_start(output)),
    "closing_words": lambda reply: phrases.closing_words(ansi.plain(reply)),
    "failure_reason": lambda block: one_line(phrases.failure_reason(ansi.masked_start(block.last_output), block.kind)),
    "log_damage": phrases.log_damage,
    "resume": resume.resume_of,
    "terminal": terminals.terminal_view,
    "status_words": phrases.status_words,
    "agent_label": lambda name: ADAPTERS[name].label,
    "folder_name": folder_name,
    "project_option": _project_option,
    **{name: getattr(phrases, name) for name in ("counted", "duration", "compact", "context_use", "speaker")},
    **{name: getattr(phrases, name) for name in ("gap_summary", "verdict_phrase", "masking_note", "dollars")},
    "cost_caveat": phrases.cost_caveat,
}
environment.globals |= {
    "filters": FILTERS,
    "adapters": ADAPTERS,
    "agents": [(name, adapter.label) for name, adapter in ADAPTERS.items()],
    "plain_text": ansi.plain,
    "masks": secrets.current_masks,
    "caps": caps,
    "shells": resume.SHELLS,
    "context_chart": chart.context_chart,
    "rows": rows,
    "limits": limits,
    "static_prefix": static_prefix,
}


def preload() -> None:
    """Compiles the templates of a session page, and the patterns of the common lexers and of Markdown."""
    for name in environment.list_templates(filter_func=lambda name: "/" in name or name.startswith(_SESSION_PAGE)):
        environment.get_template(name)
    for language, path in (("bash", ""), ("json", ""), ("", "a.py")):
        code.highlighted("a", language, path)
    # Each Markdown construct compiles its patterns at first use.
    markdown("# a\n\n- *a* `token`\n  - **a**\n\n1. [a](a)\n2. _a_\n\n> a\n\n```\na\n```\n\n| a |\n|-|\n| a |")
    static_prefix()
