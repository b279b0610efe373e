"""The summary lines that test runners print."""

import re
from functools import cache
from typing import Literal, NamedTuple

# Only this much of each end of an output is read.
_READ_CHARS = 100_000

# What a line speaks for: a whole run, one of its packages or files, or a build that need not have had tests.
Scope = Literal["run", "part", "build"]


class Format(NamedTuple):
    """`pattern` matches from a line's first word on. Its groups are all optional: `counts` holds numbers such as
    "2 failed" or "Failures: 2", `total` is the number of tests, and `failed` says so in words.
    A line with none of them means a pass."""

    runner: str
    # Text in every such line. Looking for it is much faster than trying the pattern.
    marker: str
    pattern: str
    scope: Scope = "run"


class Summary(NamedTuple):
    failed: bool
    # None where the line has no numbers.
    failures: int | None
    passes: int | None
    scope: Scope

    @property
    def passed(self) -> bool:
        return not self.failed and self.passes != 0


FORMATS = (
    Format("pytest", " in ", r"=* ?(?P<counts>(\d+ [a-z ]{4,20}(, )?){1,9}|no tests ran) in [\d.]+( seconds|s)\b"),
    Format("pytest", "::", r"(?P<failed>FAILED|ERROR) \S+\.py::"),
    Format("unittest", "Ran ", r"Ran (?P<total>\d+) tests? in \S+\n+(?P<counts>OK.*|NO TESTS RAN)$"),
    Format("unittest", "FAILED (", r"(?P<failed>FAILED) \((?P<counts>[a-z ]+=\d+.*)\)$"),
    Format("Jest", "Tests:", r"Tests: +(?P<counts>(\d+ \w+, ){0,5}\d+ total)$"),
    Format("Jest, Vitest", "FAIL ", r"(?P<failed>FAIL) +(\S+ )?\S+\.[cm]?[jt]sx?\b", "part"),
    Format("Jest, Vitest", " failed", r"Test (Suites:|Files) +[1-9]\d* (?P<failed>failed)"),
    Format("Vitest", "Tests ", r"Tests +(?P<counts>(\d+ [a-z ]{4,20}(\| )?){1,5}\(\d+\)|no tests)$"),
    Format("Vitest", "Errors ", r"Errors +[1-9]\d* (?P<failed>errors?)$"),
    Format("Mocha", " passing", r"(?P<counts>\d+ passing) \(\d+\w+\)$", "part"),
    Format("Mocha", " failing", r"(?P<counts>\d+ failing)$", "part"),
    Format("Playwright", "ed", r"(?P<counts>\d+ (failed|passed(?= \([\d.]+\w+\)$)))( \([\d.]+\w+\))?$", "part"),
    Format("Node", " fail ", r"[#ℹ] (?P<counts>pass \d+\n[#ℹ] fail \d+)$"),
    Format("Bun", " fail\n", r"(?P<counts>\d+ pass\n( *\d+ (skip|todo)\n){0,2} *\d+ fail)$"),
    Format("Deno", " passed ", r"(ok|FAILED) \| (?P<counts>\d+ passed .*)"),
    Format("go", "ok ", r"ok +\t?\S+\s+(\(cached\)|[\d.]+s)(?!.*no tests to run)", "part"),
    Format("go", "[no test", r"(ok|\?) .*(?P<counts>\[no tests? (files|to run)\])$", "part"),
    Format("go", "FAIL", r"(?P<failed>--- FAIL: |FAIL$|FAIL\s+\S+\s+([\d.]+s$|\[\w+ failed\]))", "part"),
    Format("go", '"Action":"fail"', r'\{("Time":"[^"]*",)?"Action":"(?P<failed>fail)"', "part"),
    Format("cargo", "test result: ", r"test result: ((?P<failed>FAILED)|ok)\. (?P<counts>.*)", "part"),
    Format("cargo", "error: ", r"error: (?P<failed>(doc)?test (run )?failed|\d+ targets? failed)", "part"),
    Format("cargo", "could not compile", r"error: (?P<failed>could not compile)", "build"),
    Format("nextest", " run: ", r"Summary \[.{1,20}\] [\d/]+ tests? run: (?P<counts>.*)"),
    Format("RSpec", " example", r"(?P<total>\d+) examples?, (?P<counts>\d+ failures?.*)"),
    Format("RSpec", "rspec ./", r"(?P<failed>rspec) \./\S+ # "),
    Format("Minitest", " assertions, ", r"(?P<total>\d+) (runs|tests), \d+ assertions, (?P<counts>\d+ failures.*)"),
    Format("ExUnit", " failure", r"(\d+ (doctests?|propert\w+), ){0,2}(?P<total>\d+) tests?, (?P<counts>\d+ fail.*)"),
    Format("Maven", "Tests run: ", r"Tests run: (?P<total>\d+), (?P<counts>(\w+: \d+(, )?){2,5})$", "part"),
    Format("Maven", "<<< ", r"Tests run: .*<<< (?P<failed>FAILURE|ERROR)!", "part"),
    Format("Maven, Gradle", "test", r".{0,300}There (are|were) (?P<failed>test failures|failing tests)"),
    Format("Maven, Gradle", "BUILD ", r"BUILD (SUCCESS(FUL)?|(?P<failed>FAILURE|FAILED))( in .*)?$", "build"),
    Format("Gradle", " completed, ", r"(?P<total>\d+) tests? completed, (?P<counts>\d+ failed.*)", "part"),
    Format("dotnet", "! ", r"(Passed|(?P<failed>Failed))! +- (?P<counts>Failed: .*)", "part"),
    Format("dotnet", "Test summary: ", r"Test summary: (?P<counts>total: \d+, failed: .*)"),
    Format("dotnet", "Test Run ", r"Test Run (Successful|(?P<failed>Failed))\.$", "part"),
    Format("PHPUnit", "OK (", r"OK \((?P<total>\d+) tests?, \d+ assertions?\)$"),
    Format("PHPUnit", ", Assertions: ", r"Tests: (?P<total>\d+), Assertions: \d+(?P<counts>.*)"),
    Format("Pest", " assertion", r"Tests: +(?P<counts>(\d+ \w+,? ){1,8})\(\d+ assertions?\)$"),
    Format("CTest", "% tests passed", r"\d+% tests passed, (?P<counts>\d+ tests failed) out of (?P<total>\d+)$"),
)

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|\r")
# What a task runner or Maven puts before each line, such as "[test] ", "web-1 | " or "app:test: ", and the indent.
_PREFIX = r"^(\[[\w:.-]{1,40}\] |[\w.-]{1,40} +\| |\S{1,60}[: ]test\S{0,20}: )?[ \t]{0,20}"
_COUNT = re.compile(
    r"\b(\d{1,9}) (?:tests )?([a-z]+)|(?<!expected )\b([a-z]+)(?:: *|=|(?<=pass) |(?<=fail) )(\d{1,9})", re.IGNORECASE
)
_FAILURES = ("failed", "failing", "fail", "failure", "failures", "error", "errors", "timed")
_PASSES = ("passed", "passing", "pass", "succeeded")
_NOT_RUN = ("skipped", "skips", "pending", "excluded", "incomplete")


def summaries_in(output: str) -> list[Summary]:
    """In the order in which they were printed."""
    if len(output) > 2 * _READ_CHARS:
        output = f"{output[:_READ_CHARS]}…\n…{output[-_READ_CHARS:]}"
    output = _COLOUR.sub("", output)
    found = [
        (line.start(), _summary(line.groupdict(), format.scope))
        for format in FORMATS
        if format.marker in output
        for line in _compiled(format.pattern).finditer(output)
    ]
    return [summary for _, summary in sorted(found, key=lambda one: one[0])]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(f"{_PREFIX}(?:{pattern})".replace(r"\d+", r"\d{1,9}"), re.MULTILINE)


def _summary(groups: dict[str, str | None], scope: Scope) -> Summary:
    counts, total = groups.get("counts"), groups.get("total")
    if counts is None and total is None:
        return Summary(bool(groups.get("failed")), None, None, scope)
    numbers = [((one[1] or one[2]).lower(), int(one[0] or one[3])) for one in _COUNT.findall(counts or "")]
    failures, passes, not_run = (
        sum(number for word, number in numbers if word in words) for words in (_FAILURES, _PASSES, _NOT_RUN)
    )
    passes = max(0, int(total) - failures - not_run) if total else passes
    return Summary(bool(failures or groups.get("failed")), failures, passes, scope)
