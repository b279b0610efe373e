"""Programs that run a command somewhere else: in a container, on a cluster or on another machine."""

import re
import shlex
from typing import NamedTuple

from viewer.shell.options import split


class _Runner(NamedTuple):
    # Its options that take a value.
    valued: str = ""
    # How many operands of its own precede the command.
    operands: int = 0
    # Whether a shell reads the command's words again at the other end.
    reparsed: bool = False
    # The option that holds the command, if the operands do not.
    option: str = ""


_CONTAINER = (
    "-e -u -w -v -p -l -h -m --env --env-file --user --workdir --volume --mount --volumes-from --publish --name"
    " --network --net --entrypoint --platform --label --index --add-host --memory --cpus --gpus --pull"
)
_CLUSTER = "-n -c --namespace --container --context --kubeconfig"
_RUNNERS = {
    "docker exec": _Runner(_CONTAINER, 1),
    "docker run": _Runner(_CONTAINER, 1),
    "docker compose exec": _Runner(_CONTAINER, 1),
    "docker compose run": _Runner(_CONTAINER, 1),
    "docker container exec": _Runner(_CONTAINER, 1),
    "kubectl exec": _Runner(_CLUSTER, 1),
    "lxc exec": _Runner("--user --cwd --env", 1),
    "pct exec": _Runner("", 1),
    "ssh": _Runner("-i -p -o -l -F -J -L -R -D -E -S -b -c", 1, reparsed=True),
    "adb shell": _Runner(reparsed=True),
    "wsl": _Runner("-d -u --distribution --user --cd"),
    "heroku run": _Runner("-a -r --app --remote", reparsed=True),
    "railway ssh": _Runner("-s -e --service --environment", reparsed=True),
    "ddev exec": _Runner("-s -d", reparsed=True),
    "vagrant ssh": _Runner(option="-c --command"),
    "fly ssh console": _Runner(option="-C --command"),
    "gcloud compute ssh": _Runner(option="--command"),
    "aws ecs execute-command": _Runner(option="--command"),
}
_SAME_AS = {
    "podman": "docker",
    "nerdctl": "docker",
    "docker-compose": "docker compose",
    "oc": "kubectl",
    "flyctl": "fly",
}
PROGRAMS = {name.split()[0] for name in (*_RUNNERS, *_SAME_AS)}
# Options that may come before the subcommand, with a value.
_GLOBAL = f"{_CLUSTER} -f -p -H -s --file --project-name --project-directory --profile --env-file --host"
_MOUNTS = "-v --volume --mount --volumes-from"
_COMMAND_LINE = re.compile(r"\s")


class Remote(NamedTuple):
    line: str
    # It runs in a new container that has no files but those of its image.
    disposable: bool


def remote_command(program: str, words: list[str]) -> Remote | None:
    name = _SAME_AS.get(program, program)
    while name not in _RUNNERS:
        action, *words = split(words, _GLOBAL, stop_at_operand=True).operands or [""]
        name += f" {action}"
        if not any(f"{known} ".startswith(f"{name} ") for known in _RUNNERS):
            return None
    runner = _RUNNERS[name]
    if runner.option:
        return Remote(" ".join(split(words, runner.option).values(runner.option)), False)
    arguments = split(words, runner.valued, stop_at_operand=True)
    # Options may also follow the name of the host or pod.
    inner = split(arguments.operands[runner.operands :], runner.valued, stop_at_operand=True).operands
    as_line = (
        runner.reparsed and inner and (_COMMAND_LINE.search(inner[0]) or not any(map(_COMMAND_LINE.search, inner)))
    )
    return Remote(
        " ".join(inner) if as_line else shlex.join(inner), name == "docker run" and not arguments.has(_MOUNTS)
    )
