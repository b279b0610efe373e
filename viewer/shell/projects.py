"""Programs that act on a project as a whole: version control, test runners, databases and deployments."""

import re

from viewer.shell.destruction import destruction_effects
from viewer.shell.files import Found
from viewer.shell.git import git_effects
from viewer.shell.runners import runs_tests

_CREDENTIALS = re.compile(
    r"(env|printenv|set|export -p)$|printenv \w*(KEY|TOKEN|SECRET|PASSWORD)|gh auth token|security find-\S+-password"
    r"|gcloud auth .*print-\S+-token|aws (configure (get|export-credentials)|secretsmanager get-secret-value)"
    r"|kubectl get secrets?\b.* -o|vault (kv get|read)|op read|pass show|gpg .*--export-secret|git credential fill"
)
# Commands that make a folder, which their next word names.
_GENERATORS = (
    r"(cargo|poetry|rails|mix|ng|nest|laravel) new|uv (init|venv)|django-admin startproject|flutter create",
    r"create-[\w@.-]+|(npm|pnpm|yarn|bun) create [\w@./-]+",
)
_GENERATED_FOLDER = re.compile(rf"({'|'.join(_GENERATORS)})( --(lib|bin))? (?P<folder>[\w./~][^ ]*)")
_LONGEST_MATCHED = 500


def project_effects(program: str, words: list[str], stdin: str, environment: list[str]) -> Found:
    line = " ".join([program, *words])[:_LONGEST_MATCHED]
    if program == "git":
        yield from git_effects(words, line)
    if made := _GENERATED_FOLDER.match(line):
        yield "create", made["folder"]
    if runs_tests([program, *words]):
        yield "test", line
    yield from destruction_effects(program, words, line, stdin, environment)
    if _CREDENTIALS.match(line):
        yield "credentials", line
