"""What a shell command's output and exit status say beyond its outcome: how its tests went, and whether an exit
status of 1 is only an answer."""

import re

from viewer.model.blocks import LEFT_RUNNING, Block, TestResult
from viewer.shell.exit_status import meaning_of_exit_1
from viewer.shell.runner_output import Summary, summaries_in
from viewer.shell.runners import STATUS_HIDDEN, may_run_tests

# Commands that set up or start a test run, and are not taken for the cause of a failure.
_SETUP = re.compile(r"(source|\.|export|set|echo|(ba|z)?sh -l?c) ")
_HEAD = re.compile(r"head(?: -n ?| -)?(\d{1,9})?\b")
# A search that may drop the lines about failures.
_NARROWING = re.compile(r"(e?grep|rg) (?!-\w*v|.*(?i:fail|test result))")
# How a task runner says that a step failed, which shows its exit status although a pipe hides it.
_TASK_FAILED = re.compile(
    r"^(g?make(\[\d+\])?: \*\*\* |npm (error|ERR!) (Lifecycle|Test failed|code ELIFECYCLE)|\s?ELIFECYCLE\s"
    r"|error Command failed with exit code|error: (Recipe|script) .* (failed|exited)|task: Failed to run)",
    re.MULTILINE,
)
_NO_FOLDER = re.compile(r"\bcd:.*(?i:no such file or directory|can't cd to)")
# The exit statuses of a program that timed out, could not be started or was killed.
_NO_VERDICT = range(124, 144)


def interpret(block: Block, output: str, *, exited: bool = True) -> None:
    """Set a command's `tests`, `remark` and `benign`. One that was killed has not `exited`."""
    block.tests = block.remark = block.benign = None
    if block.outcome in ("denied", "unfinished"):
        return
    commands = [effect.target for effect in block.effects or () if effect.kind == "run"]
    runs = [effect.target for effect in block.effects or () if effect.kind == "test"]
    if runs or any(map(may_run_tests, commands)):
        summaries = [one for one in summaries_in(output) if runs or one.scope != "build"]
        if runs or summaries:
            block.tests, block.remark = _test_result(block, summaries, commands, runs, output, exited)
    if block.exit_code == 1 and block.tests != "failed" and (answer := meaning_of_exit_1(block.target or "", output)):
        block.benign, block.remark = True, block.remark or answer


def _test_result(
    block: Block, summaries: list[Summary], commands: list[str], runs: list[str], output: str, exited: bool
) -> tuple[TestResult, str | None]:
    ended = exited and block.outcome != "interrupted" and block.label != LEFT_RUNNING
    # A label on a finished command says why its exit status is not known.
    has_status = bool(ended and runs and not block.label and not any(run.endswith(STATUS_HIDDEN) for run in runs))
    succeeded = has_status and block.outcome == "ok"
    if succeeded and summaries and not summaries[-1].failed:
        # Earlier failures were retried, or printed by a test.
        summaries = [one for one in summaries if not one.failed]
    if any(one.failed for one in summaries):
        return "failed", _counts(summaries, "failed")
    if not ended:
        return "unknown", None
    if not has_status and block.outcome == "ok" and _TASK_FAILED.search(output):
        return "unknown", "a step of the task failed"
    if not succeeded and 0 < len(summaries) < len(runs):
        return "unknown", "not every test result is shown"
    if not summaries and block.outcome == "error" and _NO_FOLDER.search(output):
        return "unknown", None
    # Without an exit status, the lines about some parts of a run may be all that a pipe let through.
    whole = has_status or all(one.scope == "run" for one in summaries)
    if summaries and whole and not any(one.passed for one in summaries):
        return "unknown", "no tests ran"
    if has_status and block.outcome == "error" and all(one in runs or _SETUP.match(one) for one in commands):
        return ("unknown", None) if block.exit_code in _NO_VERDICT else ("failed", None)
    if succeeded or (summaries and whole):
        return "passed", _counts(summaries, "passed")
    # Cargo's last summary is that of the doc tests, often none, and it only gets there if all others have passed.
    ran = any(one.passed for one in summaries) or "test result: ok" in output
    if ran and not block.output_file and not any(_may_drop_failures(one, output) for one in commands):
        return "passed", "tests passed"
    return "unknown", "test result not shown" if block.outcome == "ok" or not has_status else None


def _may_drop_failures(command: str, output: str) -> bool:
    if head := _HEAD.match(command):
        return not head[1] or output.rstrip().count("\n") + 1 >= int(head[1])
    return bool(_NARROWING.match(command))


def _counts(summaries: list[Summary], result: TestResult) -> str:
    failures, passes = sum(one.failures or 0 for one in summaries), sum(one.passes or 0 for one in summaries)
    if not (failures if result == "failed" else passes):
        return f"tests {result}"
    return ", ".join(f"{count:,} {word}" for count, word in ((failures, "failed"), (passes, "passed")) if count)
