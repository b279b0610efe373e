"""Groups the files under the roots into sources: the sets of files that are read together."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from viewer.agents.adapter import Claim
from viewer.agents.container import is_member
from viewer.agents.recognition import Finding, recognise
from viewer.agents.registry import ADAPTERS
from viewer.follow.files import Stamp, printable, stamp_of
from viewer.follow.mirrors import MirrorFolder, is_bookkeeping
from viewer.follow.tail import OutOfFiles, open_plain
from viewer.limits import SIDE_FILE_BYTES
from viewer.model.ids import digest
from viewer.model.machines import id_suffix
from viewer.model.sessions import Hints, Kept
from viewer.sources.kept_folder import KeptFolder
from viewer.sources.kept_versions import VERSION_MARK, follows, suffix_of
from viewer.sources.machine_claims import by_machine, shared_id_note
from viewer.sources.members import Members

_ENDINGS = re.compile(r"(\.jsonl?)?(\.zst)?$")


class Entry(NamedTuple):
    stamp: Stamp
    finding: Finding

    @classmethod
    def from_json(cls, stored: Any) -> "Entry":
        stamp, (agent, claim, *rest) = stored
        return cls(Stamp(*stamp), Finding(agent, claim and Claim(*claim), *rest))


class Source(NamedTuple):
    agent: str
    claim: Claim
    # Added to the ids of a second file that holds the same session, to keep them apart from the first file's.
    suffix: str
    files: tuple[str, ...]
    stamps: tuple[Stamp, ...]
    hints: Hints
    notes: tuple[str, ...]
    # The kept copies of its logs. Where an original is gone, its copy is also among `files`.
    copies: tuple[str, ...]
    # The suffixes of the sources that hold other versions of this one, from before or after its log was rewritten.
    versions: tuple[str, ...] = ()
    # If the files are another machine's: where they are, and by how many seconds its clock is ahead.
    mirror: MirrorFolder | None = None
    clock_ahead: int = 0

    @property
    def key(self) -> str:
        return self.claim.id + self.suffix

    @property
    def path(self) -> str:
        """Where the user finds it: its latest file, or the container that it is a member of."""
        file = self.files[-1]
        return os.path.dirname(file) if is_member(file) and self.kept != "only" else file

    @property
    def is_version(self) -> bool:
        return VERSION_MARK in self.suffix

    @property
    def signature(self) -> str:
        """Changes whenever any of its files does."""
        return digest(ascii(self))

    @property
    def kept(self) -> Kept | None:
        return None if not self.copies else "copy" if set(self.copies).isdisjoint(self.files) else "only"

    @property
    def size(self) -> int:
        return sum(stamp.size for stamp in self.stamps)

    @property
    def modified_ns(self) -> int:
        return max(stamp.modified_ns for stamp in self.stamps)


def _recognised(path: str, original: str, given: bool) -> Finding:
    try:
        return recognise(path, original, given=given)
    except OutOfFiles:
        raise
    except Exception as error:
        # If our code fails on one file, the others are still read.
        reason = f"the viewer failed while reading it ({type(error).__name__})"
        return Finding(reason=reason, surprising=True, settled=False)


class Catalog:
    def __init__(
        self, stored: Mapping[str, Any], kept_folder: KeptFolder | None = None, roots: Collection[str] = ()
    ) -> None:
        self._roots = frozenset(roots)
        self._kept_folder, self._partial = kept_folder, kept_folder and str(kept_folder.partial)
        self.members = Members(self._roots)
        self.entries: dict[str, Entry] = {}
        self.sources: dict[str, Source] = {}
        # Files that look like logs and are not read, each with the reason.
        self.passed_over: dict[str, str] = {}
        # Entries that the store does not have yet. None is one to delete.
        self.unsaved: dict[str, Entry | None] = dict.fromkeys(stored)
        self._stored = dict(stored)
        self._claims: dict[str, dict[str, Claim]] = defaultdict(dict)
        self._keys: dict[str, list[str]] = {}
        self._side_users: dict[str, set[str]] = defaultdict(set)
        self._sides: dict[str, dict[str, Hints]] = {}

    def update(self, stamps: Mapping[str, Stamp | None], *, afresh: bool = False) -> set[str]:
        """Take in files' stamps, with None for one that is gone. Returns the keys of the sources that changed.

        With `afresh`, the files are recognised again even if they have only grown.
        """
        files = {path: stamp for path, stamp in stamps.items() if path not in self.members.stamps}
        failed = list(self.members.failures)
        members = self.members.update({path: stamp for path, stamp in files.items() if stamp != self.stamp_of(path)})
        keys = self._update(files | members, afresh=afresh)
        for container in failed:
            self.passed_over.pop(container, None)
        self.passed_over |= self.members.failures
        return keys

    def polled(self, key: str) -> list[str]:
        """The files of which one changes whenever the source does."""
        files, members = self.sources[key].files if key in self.sources else (), self.members
        return [one for path in files for one in (members.polled_for(path) if path in members.stamps else [path])]

    def _update(self, stamps: Mapping[str, Stamp | None], *, afresh: bool = False) -> set[str]:
        ids: set[str] = set()
        # By the id of each log that has a new file: the inodes of those files.
        renamed: dict[str, set[int]] = defaultdict(set)
        for path, stamp in stamps.items():
            old = self.entries.get(path)
            if ((old and old.stamp) == stamp and not afresh) or path == self._partial or is_bookkeeping(path):
                continue
            ids |= self._release(path, old)
            if stamp is None:
                self.entries.pop(path, None)
                self.unsaved[path] = None
            elif claim := self._enter(path, stamp, old, afresh).claim:
                self._claim(path, claim)
                ids.add(claim.id)
                if not old:
                    renamed[claim.id].add(stamp.inode)
        left = {path: now for claimed, new in renamed.items() for path, now in self._old_names(claimed, new, stamps)}
        return (self._update(left) if left else set()) | {key for claimed in ids for key in self._regroup(claimed)}

    def _old_names(self, claimed: str, new: set[int], reported: Collection[str]) -> Iterator[tuple[str, Stamp | None]]:
        """The names of a log's files that are gone or have been given to another file, each with its current stamp.

        A renamed file may be reported before its old name is, and would then count as a copy.
        """
        paths = self._claims[claimed]
        for path in [path for path in paths if path not in self.members.stamps] if len(paths) > 1 else ():
            inode, now = self.entries[path].stamp.inode, stamp_of(path)
            if (inode in new and now.inode != inode) if now else (inode in new or path not in reported):
                yield path, now

    def stamp_of(self, path: str) -> Stamp | None:
        return entry.stamp if (entry := self.entries.get(path)) else None

    def moved(self, stamps: Mapping[str, Stamp | None]) -> Iterator[str]:
        """The logs that are gone, or whose names other files have taken as in a rotation."""
        for path, stamp in stamps.items():
            old = self.entries.get(path)
            if old and (claim := old.finding.claim):
                rotated = stamp and stamp.inode != old.stamp.inode and not claim.whole
                if stamp is None or rotated:
                    yield path

    def _release(self, path: str, old: Entry | None) -> set[str]:
        """Forget what a file was. Returns the ids of the logs that it was part of, or a side file to."""
        self._sides.pop(path, None)
        self.passed_over.pop(path, None)
        ids = set(self._side_users.get(self._original(path), ()))
        if old and (claim := old.finding.claim):
            del self._claims[claim.id][path]
            ids.add(claim.id)
        return ids

    def _claim(self, path: str, claim: Claim) -> None:
        self._claims[claim.id][path] = claim
        if claim.side:
            self._side_users[claim.side].add(claim.id)

    def _enter(self, path: str, stamp: Stamp, old: Entry | None, afresh: bool) -> Finding:
        stored = self._stored.pop(path, None)
        if stored and (entry := Entry.from_json(stored)).stamp == stamp:
            del self.unsaved[path]
        else:
            if old and old.finding.settled and stamp.may_extend(old.stamp) and not afresh:
                finding = old.finding
            elif (finding := self._recognise(path)).blank and old and old.finding.claim:
                # An emptied log keeps its session until something else is written to it.
                finding = old.finding._replace(settled=False)
            entry = self.unsaved[path] = Entry(stamp, finding)
        self.entries[path] = entry
        if entry.finding.surprising:
            self.passed_over[path] = entry.finding.reason
        return entry.finding

    def _recognise(self, path: str) -> Finding:
        # A kept or mirrored copy may be of a file that was given as a PATH.
        given = path in self._roots or self._is_kept(path) or bool(MirrorFolder.holding(path))
        return _recognised(path, self._original(path), given)

    def _regroup(self, claimed: str) -> set[str]:
        before = {key: self.sources.pop(key) for key in self._keys.pop(claimed, [])}
        held = before[claimed].files if claimed in before else ()
        after = {source.key: source for source in self._sources_of(self._claims[claimed], held)}
        self.sources |= after
        if after:
            self._keys[claimed] = list(after)
        else:
            del self._claims[claimed]
        return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}

    def _sources_of(self, claims: dict[str, Claim], held: tuple[str, ...]) -> Iterator[Source]:
        machines = by_machine(claims, {path: self._original(path) for path in claims})
        for place, (machine, own) in enumerate(machines):
            for source in self._grouped(own, held):
                if place:
                    notes = (shared_id_note(machines[0][0]), *source.notes)
                    source = source._replace(suffix=id_suffix(machine) + source.suffix, notes=notes)
                yield source

    def _grouped(self, claims: dict[str, Claim], held: tuple[str, ...]) -> list[Source]:
        """Files with one name are one log that was moved, compressed or converted. Any other is a source of its own."""
        by_name: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path, claim in claims.items():
            by_name[claim.part, _ENDINGS.sub("", os.path.basename(path))].append(path)
        for paths in by_name.values():
            paths.sort(
                key=lambda path: (
                    self._is_kept(path),
                    claims[path].whole,
                    path.endswith(".zst"),
                    is_member(path) and self._is_kept(path) and not self._is_main_copy(path),
                    -self._size(path),
                    path,
                )
            )

        self._follow_renames(by_name)

        def precedence(key: tuple[str, str]) -> tuple[object, ...]:
            # The id stays with the file that has it, so that links keep their meaning.
            path = by_name[key][0]
            return key[0], claims[path].native_id not in key[1], path not in held, -self._size(path), key[1]

        parts: dict[str, list[str]] = {}
        copies = []
        for part, name in sorted(by_name, key=precedence):
            paths = by_name[part, name]
            if parts.setdefault(part, paths) is not paths:
                copies.append(self._source([paths], claims, f"-{digest(name)[:6]}"))
        if not parts:
            return []
        versions = {
            suffix_of(self.entries[copy].stamp): copy
            for paths in by_name.values()
            for copy in self._other_versions(paths, claims)
        }
        copies += [self._source([[copy]], claims, suffix) for suffix, copy in versions.items()]
        return [self._source(list(parts.values()), claims, "")._replace(versions=tuple(sorted(versions))), *copies]

    def _other_versions(self, paths: list[str], claims: dict[str, Claim]) -> list[str]:
        """Of one log's files, the kept copies that hold something that the first file, which is read, does not."""
        by_original: dict[str, list[str]] = defaultdict(list)
        for path in filter(self._is_kept, paths):
            by_original[self._original(path)].append(path)
        found = []
        for original, copies in by_original.items():
            if is_member(original):
                # Its main copy follows it, and becomes another version as soon as something is deleted.
                found += [
                    one for one in copies if one != paths[0] and not (original in paths and self._is_main_copy(one))
                ]
                continue
            # A log that was compressed or converted cannot be compared, so its longest copy stands in for it.
            log = paths[0] if os.path.splitext(paths[0])[1] == os.path.splitext(copies[0])[1] else copies[0]
            newest_first = sorted(copies, key=lambda copy: (copy != log, -self.entries[copy].stamp.modified_ns))
            # Copies of one file all differ, so at most one of them follows the log.
            own = next((copy for copy in newest_first if follows(copy, log, document=claims[copy].whole)), None)
            found += [copy for copy in copies if copy != own and stamp_of(copy)]
        return found

    def _follow_renames(self, by_name: dict[tuple[str, str], list[str]]) -> None:
        """Group a kept copy with its original even if that has been renamed."""
        for key in [key for key, paths in by_name.items() if self._is_kept(paths[0])]:
            least = self._size(by_name[key][0])
            for (part, _), paths in by_name.items():
                if part == key[0] and not self._is_kept(paths[0]) and self._size(paths[0]) >= least:
                    paths += by_name.pop(key)
                    break

    def _original(self, path: str) -> str:
        return self._kept_folder.original_of(path) if self._kept_folder else path

    def _is_kept(self, path: str) -> bool:
        return bool(self._kept_folder and self._kept_folder.holds(path))

    def _is_main_copy(self, path: str) -> bool:
        return bool(self._kept_folder and self._kept_folder.copy_of(self._original(path)) == path)

    def _is_whole(self, path: str) -> bool:
        return bool((claim := self.entries[path].finding.claim) and claim.whole)

    def _size(self, path: str) -> int:
        return self.entries[path].stamp.size

    def _source(self, parts: list[list[str]], claims: dict[str, Claim], suffix: str) -> Source:
        files = tuple(paths[0] for paths in parts)
        agent, claim = self.entries[files[0]].finding.agent or "", claims[files[0]]
        notes = tuple(filter(None, (self._unread(path, paths[0]) for paths in parts for path in paths[1:])))
        stamps = tuple(self.entries[path].stamp for path in files)
        copies = tuple(path for paths in parts for path in paths if self._is_kept(path))
        source = Source(agent, claim, suffix, files, stamps, self._hints(agent, claim), notes, copies)
        mirror = MirrorFolder.holding(self._original(files[0]))
        return source._replace(mirror=mirror, clock_ahead=mirror.clock_ahead()) if mirror else source

    def _unread(self, path: str, read: str) -> str | None:
        if is_member(path):
            # An agent that moves its sessions to a new container leaves them in the old one too.
            is_copy = not self._is_kept(path) and self._is_whole(path) == self._is_whole(read)
            return (
                f"{printable(os.path.dirname(path))} has a copy of this session, which is not read."
                if is_copy
                else None
            )
        if not self._is_kept(path):
            return f"{printable(path)} is a copy of this log and is not read."
        if self._original(path) == read and self._size(path) > self._size(read):
            return f"The log is now shorter than its kept copy, {printable(path)}."
        return None

    def _hints(self, agent: str, claim: Claim) -> Hints:
        side = claim.side
        if side and self._kept_folder and side not in self.entries:
            side = self._kept_folder.copy_of(side)
        # Read it only if the scan found it, which proves that it is under the roots.
        if side is None or side not in self.entries:
            return Hints()
        if side not in self._sides:
            try:
                with open(side, "rb", opener=open_plain) as file:
                    self._sides[side] = ADAPTERS[agent].hints(file.read(SIDE_FILE_BYTES))
            except OSError:
                return Hints()
        hints = self._sides[side]
        return hints.get(claim.native_id) or hints.get("") or Hints()
