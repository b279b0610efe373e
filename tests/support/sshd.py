"""OpenSSH's real server on loopback, with keys and a home folder of its own."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.support.server import until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
needs_sshd = pytest.mark.skipif(not SSHD and not os.environ.get("CI"), reason="openssh-server is not installed")


class Sshd:
    """With `path` as PATH, `ssh box` logs in. `stranger` has a wrong key, and `unknown` an unknown host key."""

    def __init__(self, folder):
        self.folder, self.home, self.path = folder, folder / "home", f"{folder / 'client'}:{os.environ['PATH']}"
        self.logs = self.home / ".claude/projects/shop"
        self.logs.mkdir(parents=True)
        for name in ("host", "user", "stranger"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "known_hosts").write_text(f"box {(folder / 'host.pub').read_text()}")
        (folder / "ssh_config").write_text(
            f"Host stranger\nIdentityFile {folder}/stranger\nHost unknown\nHostKeyAlias unknown\n"
            f"Host * !stranger\nIdentityFile {folder}/user\n"
            f"Host *\nHostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\nHostKeyAlias box\n"
            f"IdentitiesOnly yes\nIdentityAgent none\nKexAlgorithms curve25519-sha256\n"
            f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
        )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\nAuthenticationMethods publickey\n"
            f"SetEnv HOME={self.home} PATH={folder}/bin:/usr/bin:/bin\n"
        )
        # ssh finds its settings through the password file, and not through $HOME.
        _script(folder / "client/ssh", f'exec {shutil.which("ssh")} -F {folder}/ssh_config "$@"')
        # Like many a login script, it prints something first.
        _script(folder / "bin/session-viewer", f'printf "Welcome\\nto box"; exec {sys.executable} -m viewer "$@"')
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        self.start()

    def start(self):
        command = [SSHD, "-D", "-f", self.folder / "sshd_config", "-E", self.folder / "sshd.log"]
        self.process = subprocess.Popen(command)
        until(self._is_listening)

    def senders(self):
        return [one for one in self._descendants() if _command_of(one)[-3:] == ["-m", "viewer", "send"]]

    def cut(self):
        """Drop every connection."""
        for process in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                for one in [*process.children(), process]:
                    one.kill() if one.name().startswith("sshd") else None

    def close(self):
        for process in self._descendants():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.kill()
        self.process.wait()

    def _descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True) if self.process.poll() is None else []

    def _is_listening(self):
        assert self.process.poll() is None, (self.folder / "sshd.log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


def _script(path, line):
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def _command_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []
