"""A review as Markdown, for the description of a pull request."""

from viewer.export.markup import fenced, paragraphs, span
from viewer.export.prose import prose
from viewer.render.ansi import masked_line, masked_part
from viewer.render.phrases import counted
from viewer.review.actions import HEADINGS, Action
from viewer.review.report import FileChange, Review


def review_markdown(review: Review, *, diffs: bool = False) -> str:
    scope, files = review.scope, review.files
    turn = f"Only the turn that began with {span(masked_line(scope.prompt.text or ''))}." if scope.prompt else ""
    tests = [
        f"{span(masked_part(run.command, run.call.target))}: {run.words}; {run.since}" for run in review.tests.runs
    ]
    hits = [f"{hit.severity} {span(hit.rule)}: {span(f'{hit.tool} {hit.summary}')}" for hit in review.hits]
    hits += [f"and {more:,} more"] if (more := review.hit_count - len(hits)) else []
    actions = [
        _section(heading, [_action(action) for action in review.actions if action.kind == kind])
        for kind, heading in HEADINGS.items()
    ]
    return paragraphs(
        [
            f"## {span(scope.session.title)}",
            turn,
            f"{counted(len(files), 'file')} changed, +{review.added:,} −{review.removed:,}; {review.tests}.",
            *(f"**{warning}**" for warning in review.warnings),
            "### The agent's closing words" if review.closing else "",
            prose(review.closing.text or "") if review.closing else "",
            _section("Files", [_file(file) for file in files]),
            _section("Tests", tests),
            *actions,
            _section("Open hits", hits),
            _section("Unfinished to-dos", [span(step.text) for step in review.todos]),
            _set_apart(review),
            *(fenced(file.diff, "diff") for file in files if diffs and file.diff),
            "*From the agent's log alone. Secrets are masked, as best we can.*",
        ]
    )


def _section(heading: str, items: list[str]) -> str:
    return f"### {heading}\n\n" + "\n".join(f"- {item}" for item in items) if items else ""


def _file(file: FileChange) -> str:
    facts: list[str] = [file.status] if file.status not in ("changed", "moved") else []
    facts += [f"moved from {span(file.first_name)}"] if file.first_name != file.name else []
    facts += [f"+{file.added:,} −{file.removed:,}"] if file.hunks else []
    caveats = "" if file.complete else f" *Incomplete: {' '.join(caveat.text for caveat in file.caveats)}*"
    return f"{span(file.name)} {', '.join(facts)}".rstrip() + caveats


def _action(action: Action) -> str:
    result = action.block.shown_result or ("no result" if action.block.outcome == "unfinished" else "")
    command = masked_part(action.command, action.block.target or "")
    return span(action.result or command) + (f" (its command line: {result})" if result else "")


def _set_apart(review: Review) -> str:
    groups = [counted(len(review.temporary), "temporary file")] if review.temporary else []
    groups += [f"{counted(len(review.unchanged), 'file')} whose edits cancel out"] if review.unchanged else []
    return f"Not listed: {' and '.join(groups)}." if groups else ""
