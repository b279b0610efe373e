"""Which commands run tests. `runner_output.py` reads their results."""

import re

from viewer.shell.options import split, unwrapped

# Ends the target of a `test` effect if the line can succeed although the tests fail.
STATUS_HIDDEN = " (exit status hidden)"

_ANY_OPTIONS = r"( -\S+( [^-\s]\S*)??){0,8}"
# Each matches the start of a command, up to the end of a word.
_RUNNERS = (
    r"pytest|py\.test|unittest|nose2|tox|nox|(python (\S*/)?manage\.py|\./manage\.py|django-admin|hatch|pdm) test",
    rf"jest|vitest|mocha|ava|(node|tsx){_ANY_OPTIONS} --test|(playwright|react-scripts|ng|deno) test|cypress run",
    rf"(npm|pnpm|yarn|bun|turbo|nx|lerna)( workspace \S+)?{_ANY_OPTIONS}( run(-script)?{_ANY_OPTIONS})? test\b\S*",
    r"(npm|pnpm) t",
    rf"(go|cargo( \+\S+)?|mix|dotnet|swift|bazel|zig( build)?|dart|flutter|sbt|stack|cabal){_ANY_OPTIONS} test",
    r"gotestsum|ctest|prove|bats|cargo nextest(?! list)",
    r"(\S*bin/)?(rspec|(rails|rake) (test|spec)\S*)",
    r"(php )?(\S*/)?(phpunit|pest|paratest)|(php artisan|composer( run)?) test",
    r"(\S*/)?mvnw?(\.cmd)?( \S+){0,12} test",
    r"(\S*[/\\])?gradlew?(\.bat)?( \S+){0,12} (?<!-x )(\S*:)?(test|test\w*Test|[a-z]+Test)",
    rf"(make|just|task|mise){_ANY_OPTIONS}( run)? tests?([-_:]\S*)?|make{_ANY_OPTIONS} check",
)
# These run tests in some projects, which only their output shows.
_TASKS = (
    r"make|just|task|rake|mise run|(npm|bun|composer) run|pnpm|yarn|turbo|(\S*/)?(mvnw?|gradlew?)",
    r"((ba|z)?sh |python )?\S*(test|check|verify|\bci)[\w-]*\.(sh|py)|\S*(scripts?|bin)/(test|check|ci)",
)
# Wrappers whose command may run in another place, so that only its tests count and not its other effects. Each has
# its options that take a value, and the number of its own operands.
_CONTAINER = (
    "-e --env --env-file -v --volume --mount -w --workdir -u --user -p --publish --name --network --platform"
    " --entrypoint -f --file --profile --project-name"
)
_LAUNCHERS = {
    r"(docker|podman)[ -]compose( \S+){0,8}? (run|exec)": (_CONTAINER, 1),
    r"(docker|podman) (run|exec)": (_CONTAINER, 1),
    r"(kubectl exec|mise exec|mise x|dotenv|doppler run|op run)( \S+){0,12}? --": ("", 0),
    r"(nix develop|nix shell)( \S+){0,8}? (-c|--command)": ("", 0),
    r"(conda|mamba|micromamba|pixi|rye|devbox|coverage) run": ("-n --name -p --prefix -e --source --rcfile", 0),
    r"(npm|yarn|asdf|rbenv|pyenv|mise|composer) exec|(pnpm|yarn) dlx|xvfb-run|cross-env|c8|nyc": ("", 0),
    r"python( -[^m\s]\S*( [^-\s]\S*)??){1,6} -m": ("", 0),
    r"direnv exec": ("", 1),
    r"pnpm|yarn|bun( x| run)?": ("--filter -F -C --dir --cwd", 0),
}
_RUNS_NO_TEST = re.compile(
    r"-h|--(help|dry-?run(=\w+)?|version|co|collect-only|fixtures|markers|setup-(plan|only)|no-run|show-only|showConfig)"
    r"|--?list(-?[tT]ests)?(=.*)?|-D(skipTests|maven\.test\.skip)(=true)?"
)
_RUNNER = re.compile(rf"({'|'.join(_RUNNERS)})( |$)")
_TASK = re.compile(rf"({'|'.join(_TASKS)})( |$)")
_LAUNCHER = re.compile(
    "(?:" + "|".join(f"(?P<n{number}>{start})" for number, start in enumerate(_LAUNCHERS)) + ")(?= )"
)
_SHELL_CODE = re.compile(r"(ba|z)?sh -l?c (.*)")
_NESTED_LAUNCHERS = 4
_LONGEST_MATCHED = 500


def runs_tests(words: list[str], depth: int = 0) -> bool:
    """Whether a command, given without its plain wrappers, is a test runner or launches one."""
    line = " ".join(words)[:_LONGEST_MATCHED]
    if _RUNNER.match(line):
        return not any(map(_RUNS_NO_TEST.fullmatch, words))
    launcher = _LAUNCHER.match(line)
    if not launcher or depth == _NESTED_LAUNCHERS:
        return False
    valued, own_operands = list(_LAUNCHERS.values())[int((launcher.lastgroup or "")[1:])]
    inner = split(words[launcher[0].count(" ") + 1 :], valued, stop_at_operand=True).operands[own_operands:]
    code = _SHELL_CODE.match(" ".join(inner)[:_LONGEST_MATCHED])
    commands = [part.split() for part in re.split("[;&|]", code[2])] if code else [inner]
    return any(runs_tests(unwrapped(["env", *command]), depth + 1) for command in commands if command)


def may_run_tests(command: str) -> bool:
    return bool(_TASK.match(command))
