"""How `make` chooses a Python for .venv, on a PATH that holds only what each test puts there."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent
TOO_OLD = "sys.version_info = (3, 9, 18)"
NO_ENSUREPIP = "sys.modules['ensurepip'] = None"
OTHER_INSTALLATION = "sys.base_prefix = '/opt/other'"


class Machine:
    def __init__(self, folder):
        self.bin, self.checkout, self.venv = folder / "my bin", folder / "checkout", folder / "checkout/.venv"
        self.bin.mkdir()
        for tool in ("make", "sh", "rm"):
            (self.bin / tool).symlink_to(shutil.which(tool))
        shutil.copytree(CHECKOUT / "scripts", self.checkout / "scripts")
        shutil.copy(CHECKOUT / "Makefile", self.checkout)

    def install(self, name, script):
        path = self.bin / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def install_python(self, name, disguise="pass"):
        """The tests' own Python, which runs `disguise` before the code that it is given with -c."""
        self.install(name, f'exec {shlex.quote(sys.executable)} -c "import sys; {disguise}; $2"')

    def make(self, *variables):
        environment = {"PATH": str(self.bin), "HOME": os.environ["HOME"]}
        command = ["make", ".venv/pyvenv.cfg", *variables]
        return subprocess.run(command, cwd=self.checkout, env=environment, capture_output=True, text=True)

    def leave_venv(self, disguise):
        """Returns a file that is gone once this .venv has been replaced."""
        self.install_python(self.venv / "bin/python", f"sys.modules['pip'] = sys; {disguise}")
        for name in ("pyvenv.cfg", "run.done"):
            (self.venv / name).touch()
        return self.venv / "run.done"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_an_old_venv_is_replaced_using_a_newer_python_than_the_default(machine):
    machine.install_python("python3", TOO_OLD)
    machine.install("python3.11", "exit 127")
    machine.install_python("python3.12", NO_ENSUREPIP)
    machine.install_python("python3.13")
    marker = machine.leave_venv(TOO_OLD)
    assert machine.make().returncode == 0
    assert not marker.exists()
    subprocess.run([machine.venv / "bin/python", "-c", "import pip"], check=True)
    marker.touch()
    assert machine.make().returncode == machine.make("PYTHON=python3.13").returncode == 0
    assert marker.exists()


@pytest.mark.parametrize(
    ("venv", "variables", "stays"),
    [
        (OTHER_INSTALLATION, [], True),
        (OTHER_INSTALLATION, ["PYTHON=python3"], False),
        ("sys.modules['pip'] = None", [], False),
    ],
)
def test_a_venv_stays_unless_it_lacks_pip_or_another_python_is_named(machine, venv, variables, stays):
    machine.install_python("python3", NO_ENSUREPIP)
    machine.install("uv", "exit 0")
    marker = machine.leave_venv(venv)
    assert machine.make(*variables).returncode == 0
    assert marker.exists() == stays


@pytest.mark.parametrize(
    ("python", "asked_for"), [(TOO_OLD, ">=3.11"), (NO_ENSUREPIP, os.path.realpath(sys.executable))]
)
def test_uv_steps_in_when_no_python_can_make_a_venv(machine, python, asked_for):
    machine.install_python("python3", python)
    machine.install("uv", 'echo "uv $*"')
    assert f"uv venv --quiet --seed --python {asked_for} .venv" in machine.make().stdout


@pytest.mark.parametrize(
    ("python", "variables", "advice"),
    [
        (TOO_OLD, [], "Python 3.11 or newer is needed"),
        (TOO_OLD, ["PYTHON=python3"], "PYTHON=python3 is not Python 3.11 or newer"),
        ("pass", ["PYTHON=absent"], "PYTHON=absent is not Python 3.11 or newer"),
        (NO_ENSUREPIP, [], "lacks ensurepip"),
    ],
)
def test_one_line_says_what_is_needed_and_nothing_is_deleted(machine, python, variables, advice):
    machine.install_python("python3", python)
    marker = machine.leave_venv(TOO_OLD)
    done = machine.make(*variables)
    (message,) = (line for line in done.stderr.splitlines() if not line.startswith("make"))
    assert done.returncode != 0 and advice in message and marker.exists()
