"""Programs that act on a project as a whole: version control, test runners, databases and deployments."""

import re

from viewer.shell.files import Found, file_effects
from viewer.shell.network import connection_effects
from viewer.shell.options import Arguments, split
from viewer.shell.runners import runs_tests

_TEARDOWN = re.compile(
    r"(terraform|tofu|pulumi|cdk)( -\S+)* (destroy|apply .*-destroy)|kubectl( \S+)* delete |helm (uninstall|delete) "
    r"|docker (system|volume) (prune|rm)|docker[ -]compose( \S+)* down( \S+)* (-v|--volumes)\b"
    r"|aws s3 (rb |rm .*--recursive)|aws \S+ (delete|terminate)-|gcloud( \S+)* delete |az( \S+)* delete "
    r"|gh (repo|release) delete|redis-cli( \S+)* (?i:flushall|flushdb)|crontab -r"
)
_SQL_CLIENTS = ("psql", "mysql", "mariadb", "sqlite3", "duckdb", "mongosh", "mongo", "clickhouse-client")
_SQL_LOSS = re.compile(
    r"""\b(drop\s+(table|database|schema)\b|truncate\s+\w|delete\s+from\s+[\w."]+\s*(;|$)|dropDatabase\()""",
    re.IGNORECASE,
)
_CREDENTIALS = re.compile(
    r"(env|printenv|set|export -p)$|printenv \w*(KEY|TOKEN|SECRET|PASSWORD)|gh auth token|security find-\S+-password"
    r"|gcloud auth .*print-\S+-token|aws (configure (get|export-credentials)|secretsmanager get-secret-value)"
    r"|kubectl get secrets?\b.* -o|vault (kv get|read)|op read|pass show|gpg .*--export-secret|git credential fill"
)
_REHEARSAL = re.compile(r"--help|--dry-?run(=(client|server|true))?")
_LONGEST_MATCHED = 500


def project_effects(program: str, words: list[str], stdin: str) -> Found:
    line = " ".join([program, *words])[:_LONGEST_MATCHED]
    if program == "git":
        yield from _git(words, line)
    if runs_tests([program, *words]):
        yield "test", line
    tears_down = _TEARDOWN.match(line) and not any(map(_REHEARSAL.fullmatch, words))
    if tears_down or (program in _SQL_CLIENTS and any(map(_SQL_LOSS.search, [*words, stdin]))):
        yield "destroy", line
    if _CREDENTIALS.match(line):
        yield "credentials", line


def _git(words: list[str], line: str) -> Found:
    action, *rest = split(words, "-C -c --git-dir --work-tree", stop_at_operand=True).operands or [""]
    arguments = split(rest, "-m --message -F -o --depth -e" if action != "branch" else "")
    operands = arguments.operands
    if arguments.has("--dry-run --help") or (action in ("clean", "push") and arguments.has("-n")):
        return
    if action == "push":
        yield from connection_effects(operands[:1] or ["git remote"], "upload")
        yield "push", line
        rewrites = any(ref.startswith("+") for ref in operands) or arguments.has("-f --force --mirror")
        if rewrites or arguments.has("--force-with-lease"):
            yield "force_push", "".join(operands[:1]) or "origin"
    elif action in ("clone", "fetch", "pull", "ls-remote") and not "".join(operands[:1]).startswith(("/", ".")):
        yield from connection_effects(operands[:1] or ["git remote"], *(["fetch"] if action == "clone" else []))
    elif action == "commit":
        yield "commit", "git commit"
    elif action in ("show", "cat-file"):
        yield from (("read", name.partition(":")[2]) for name in operands if ":" in name)
    elif action == "rm" and not arguments.has("--cached"):
        yield from (("delete", path) for path in operands)
    elif action == "mv":
        yield from file_effects("mv", operands)
    elif action == "config" and len(operands) > 1:
        yield "configure", f"git {' '.join(operands)}"
    if _loses_work(action, arguments):
        yield "destroy", line


def _loses_work(action: str, arguments: Arguments) -> bool:
    operands = arguments.operands
    match action:
        case "reset":
            return arguments.has("--hard")
        case "clean":
            return arguments.has("-f --force")
        case "checkout" | "restore":
            return ("." in operands and not arguments.has("--staged -S")) or arguments.has("-f --force")
        case "branch":
            return arguments.has("-D")
        case "push":
            return arguments.has("--delete -d") or any(ref.startswith(":") for ref in operands)
        case "stash" | "reflog":
            return operands[:1] in (["clear"], ["expire"])
    return action in ("filter-branch", "filter-repo")
