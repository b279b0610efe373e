"""Why a connection to another machine failed, and what the user can do about it."""

import re
from typing import NamedTuple

from viewer.model.machines import Remote
from viewer.remote.messages import PROTOCOL
from viewer.version import __version__


class Failure(NamedTuple):
    problem: str
    advice: str = ""
    # Only the user can mend it, so it is tried again rarely. Many refused logins would get this machine banned.
    lasting: bool = False


def failure_of_exit(remote: Remote, status: int | None, errors: str) -> Failure:
    """For a command that has ended, with the last lines of its standard error."""
    by_hand = f"`ssh {remote.host}`" if remote.host else "the command"
    said = f" It said “{errors.splitlines()[-1].strip().rstrip('.')}”." if errors else ""
    if re.search(r"Permission denied \(|Too many authentication failures", errors):
        advice = f"Add your key with `ssh-add`, or install it with `ssh-copy-id`, until {by_hand} asks for no password."
        return Failure(f"SSH refused the login.{said}", advice, lasting=True)
    if "Host key verification failed" in errors:
        advice = f"Run {by_hand} in a terminal, and check the key that it shows."
        return Failure("Its SSH host key is unknown or has changed.", advice, lasting=True)
    if re.search(r"session-viewer: send: no such file", errors):
        return Failure("Its session-viewer is too old to have `send`.", _UPGRADE)
    if status == 127 or re.search(r"session-viewer.{0,30}(not found|No such file|not recognized)", errors):
        example = f", as in `--remote '{remote.name}=ssh {remote.host} .local/bin/session-viewer send'`"
        advice = f"Install it there, or give its whole path{example if remote.host else ''}."
        return Failure(f"The command session-viewer was not found there.{said}", advice)
    ending = f"The command ended with status {status}." if status and status > 0 else "The connection was closed."
    return Failure(f"{ending}{said}")


def failure_to_start(remote: Remote, error: OSError) -> Failure:
    advice = "Install OpenSSH's client." if remote.host else "Check the command after `=` in `--remote`."
    return Failure(f"`{remote.command[0]}` cannot be run here: {error.strerror}.", advice)


def other_version(version: str, protocol: int) -> Failure:
    problem = f"It has session-viewer {version}, with protocol {protocol}. This is {__version__}, with {PROTOCOL}."
    return Failure(problem, _UPGRADE)


def no_greeting(remote: Remote) -> Failure:
    command = f"`ssh {remote.host} session-viewer send`" if remote.host else "the command"
    advice = (
        f"Check that {command} runs `send`, passes on standard input and output with no terminal, and asks nothing."
    )
    return Failure("It did not answer as `session-viewer send` does.", advice)


_UPGRADE = "Install the same version on both machines."
