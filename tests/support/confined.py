"""A real server under the system's limits on a process."""

import resource
import subprocess
from functools import partial
from unittest import mock

from tests.support.server import Server


class Confined(Server):
    def __init__(self, arguments, errors, **limits):
        """Each limit is a soft and a hard value, named without its `RLIMIT_`."""
        self._limits = {getattr(resource, f"RLIMIT_{name}"): values for name, values in limits.items()}
        super().__init__(arguments, errors)

    def start(self):
        with mock.patch.object(subprocess, "Popen", partial(subprocess.Popen, preexec_fn=self._confine)):
            super().start()

    def _confine(self):
        for limit, values in self._limits.items():
            resource.setrlimit(limit, values)
