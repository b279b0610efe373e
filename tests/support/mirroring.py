"""A sender and a mirror in this process, with every message encoded and decoded on the way."""

import shlex
import sys
from contextlib import closing

import msgspec
import zstandard

from tests.support.reading import read_whole
from tests.support.server import until
from viewer.follow.mirrors import MirrorFolder
from viewer.remote.messages import CHANGES, Status, decode, encode
from viewer.remote.mirror import Mirror
from viewer.remote.sender import Sender

# These say where a session was read, or follow from when its file was written.
_OF_THE_PLACE = ("machine", "status", "status_reason", "status_since", "status_certain")


def folder_for(state, machine="box"):
    return MirrorFolder.named(state, "ssh", machine)


def changes_from(roots, inventory=None):
    with closing(Sender([str(root) for root in roots], inventory or {}, notifications=False)) as sender:
        while True:
            yield from (decode(encode(change), CHANGES) for change in sender.step())
            if sender.is_idle:
                return
            sender.wait()


def mirror_once(logs, folder, most=None):
    """Returns the changes that it took, apart from statuses. After `most` of them, the connection is cut."""
    applied = []
    with closing(Mirror(folder)) as mirror, closing(changes_from([logs], mirror.inventory())) as changes:
        for change in changes:
            if len(applied) == most:
                break
            if not isinstance(change, Status):
                mirror.apply(change)
                applied.append(change)
    return applied


def files_under(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def comparable(found):
    """What `contents` gives, without what differs between a mirror and its source."""
    return {key: one | {"session": one["session"] | dict.fromkeys(_OF_THE_PLACE)} for key, one in found.items()}


def read_comparably(folder):
    return comparable(read_whole(folder))


def sending(name, logs, *flags, clock_ahead=0):
    """A value for --remote that runs `send` here. With `clock_ahead`, its clock and its files' times are wrong."""
    program = ["-m", "tests.support.wrong_clock", str(clock_ahead)] if clock_ahead else ["-m", "viewer"]
    return f"{name}={shlex.join([sys.executable, *program, 'send', *map(str, [logs, *flags])])}"


def playing(name, file, data):
    """A value for --remote whose command writes these bytes, and then stays silent until its input ends."""
    file.write_bytes(data)
    return f"{name}={shlex.join(['sh', '-c', 'cat $0; cat >/dev/null', str(file)])}"


def framed(fields):
    data = zstandard.compress(msgspec.msgpack.encode(fields))
    return len(data).to_bytes(4, "big") + data


def machine_on(server, name, **wanted):
    """Wait until the machine is listed with these values."""

    def found():
        named = (one for one in server.get("/api/machines")["machines"] if one["name"] == name)
        return next((one for one in named if wanted.items() <= one.items()), None)

    return until(found)
