"""A process that holds a lock and starts commands as Codex and Gemini CLI do. Each line of input is one request."""

import fcntl
import json
import os
import subprocess
import sys

if terminal := os.environ.pop("STAND_IN_TERMINAL", None):
    # The first terminal that a session's leader opens becomes its controlling terminal.
    os.open(terminal, os.O_RDWR)
children, lock = [], None
print(flush=True)
for line in sys.stdin:
    match json.loads(line):
        case ["lock", path]:
            lock = os.open(path, os.O_RDWR | os.O_CREAT)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        case ["unlock", path]:
            os.unlink(path)
            os.close(lock)
        case ["start", name, environment, own_session]:
            # It ends when this process does, as its input is then closed.
            options = {"stdin": subprocess.PIPE, "env": os.environ | environment, "start_new_session": own_session}
            children.append(subprocess.Popen([name], executable="cat", **options))
        case ["finish"]:
            children.pop().communicate()
    print(flush=True)
