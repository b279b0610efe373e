"""A sender and a mirror in this process, with every message encoded and decoded on the way."""

from contextlib import closing

from tests.support.reading import read_whole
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
