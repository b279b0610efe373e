"""Following secrets through the calls of one family: from where they are read to files, commits and hosts.

There is no time window. A value is found again by its fingerprints, in the arguments of a later call.
"""

import re
from collections.abc import Iterable

from msgspec import convert

from viewer.model.calls import Call, one_line
from viewer.model.secrets import Action, Hop, Sighting, Trail
from viewer.model.touches import full_path
from viewer.secrets.edits import edit_of
from viewer.secrets.files import base_name, is_kept_out_of_git, is_sample, is_settings, opens_secret
from viewer.secrets.fingerprints import Known
from viewer.secrets.pipelines import Effect, Pipeline, pipelines_of
from viewer.secrets.recognise import may_hold_a_formatted_one
from viewer.secrets.services import belongs_at
from viewer.secrets.sightings import in_text, strings_in
from viewer.secrets.whereabouts import Whereabouts

# The most secrets that are followed in one family, and the most copies of them.
MOST_FOLLOWED = 1_000
_UNSTAGES = re.compile(r"git (?:reset|restore(?= .*(?:--staged|-S))|rm(?= .*--cached))\b(.*)")
_REWRITES = re.compile(r"git (commit .*--amend|reset .*(HEAD[~^]|origin/)|filter-)")


class Values:
    """The secret values that were seen, each with where it was seen first."""

    def __init__(self) -> None:
        self.origins: dict[int, Trail] = {}
        self._known = Known()
        self._by_digest: dict[int, Trail] = {}

    def add(self, sighting: Sighting, origin: Trail) -> None:
        if sighting.id not in self.origins and len(self.origins) < MOST_FOLLOWED:
            self.origins[sighting.id] = origin
            self._known.add(sighting.fingerprints)
            self._by_digest |= {one.digest: origin for one in sighting.fingerprints}

    def found_in(self, text: str) -> list[Trail]:
        found = (self._by_digest[digest] for _, _, digest in sorted(self._known.find(text)))
        return list({trail.secret: trail for trail in found}.values())


class Tracker:
    def __init__(self) -> None:
        self.values, self._whereabouts = Values(), Whereabouts()
        self._last: _Trace | None = None

    def trace(self, call: Call) -> None:
        """Set the call's `trails` to what it does with secrets. It need not have run, and nothing is remembered."""
        carried = self.values.found_in(_arguments(call)) if self.values.origins else []
        concerned = carried or self._whereabouts or _may_start_a_trail(call)
        self._last = _Trace(call, carried, self.values, self._whereabouts.copy()) if concerned else None
        call.trails = self._last.trails if self._last else []

    def remember(self, call: Call) -> bool:
        """Returns whether later calls depend on this one. The same calls without the others give the same state."""
        if self._last is None or self._last.call is not call:
            self.trace(call)
        trace, self._last = self._last, None
        if trace is None or call.outcome == "denied" or (call.outcome == "error" and call.kind != "shell"):
            return False
        before = (len(self.values.origins), self._whereabouts)
        for sighting, origin in trace.seen:
            self.values.add(sighting, origin)
        self._whereabouts = trace.whereabouts
        return before != (len(self.values.origins), self._whereabouts)


def _arguments(call: Call) -> str:
    texts = (text for name, text in strings_in(call.args) if not name.startswith("old"))
    return "\n".join(dict.fromkeys([call.target, *texts]))


def _may_start_a_trail(call: Call) -> bool:
    writes = False
    for kind, target in call.effects:
        if opens_secret("read" if kind == "stage" else kind, target):
            return True
        writes |= kind == "write"
    if call.secrets or call.secret_files:
        return True
    return writes and any(may_hold_a_formatted_one(text) for _, text in strings_in(call.args))


class _Trace:
    """What one call does with secrets if all of it runs, and where they are afterwards."""

    def __init__(self, call: Call, carried: list[Trail], values: Values, whereabouts: Whereabouts) -> None:
        self.call, self.whereabouts, self._values = call, whereabouts, values
        self.trails: list[Trail] = []
        self.seen: list[tuple[Sighting, Trail]] = []
        self._pipeline = Pipeline("")
        self._carried = carried
        self._note(self._carried, "carried", None, call.tool)
        for self._pipeline in pipelines_of(call):
            self._follow()
        if call.secrets:
            self._learn_from_output(convert(call.secrets, list[Sighting]))

    def _follow(self) -> None:
        pipeline, whereabouts = self._pipeline, self.whereabouts
        content = [trail for effect in pipeline.effects for trail in self._content_of(effect)] + self._in_variables()
        for effect in pipeline.effects:
            kind, target = effect
            if kind == "write":
                self._write(effect, [] if pipeline.drops_values else content)
            elif kind == "network" and not target.startswith("registry:"):
                self._send(effect, content)
            elif kind in ("delete", "discard") and whereabouts.files:
                whereabouts.remove(self._full(target))
            elif kind == "run" and target.startswith("git "):
                self._undo(target)
            elif kind == "stage":
                self._stage(effect)
            elif kind == "commit":
                self._commit(effect)
            elif kind == "push":
                hop = self._hop("pushed", effect, "".join(pipeline.targets("network")[:1]) or target)
                self.trails += whereabouts.push(hop, succeeds=self.call.outcome != "error")

    def _content_of(self, effect: Effect) -> list[Trail]:
        """The secrets that a read hands on to the rest of its pipeline."""
        (kind, target), pipeline = effect, self._pipeline
        if kind not in ("read", "credentials"):
            return []
        place = self._full(target) if kind == "read" else target
        copies = list(self.whereabouts.within(place).values())
        if not opens_secret(kind, target):
            return copies if copies and pipeline.passes_on(effect) else []
        whole = Trail(place, base_name(place) if kind == "read" else target)
        content = self._note([whole], "opened", effect, place)
        if (variable := pipeline.captures(effect)) is not None:
            self.whereabouts.variables.setdefault(variable, content[0])
        if not pipeline.passes_on(effect):
            return []
        # What goes into a variable or a request is not printed.
        is_consumed = variable is not None or bool(pipeline.targets("network"))
        is_shown = self.call.secret_files.get(target) != "unseen" and not is_consumed
        if (is_shown or pipeline.targets("write")) and not pipeline.drops_values:
            self._note([whole], "read", effect, place)
        return content

    def _in_variables(self) -> list[Trail]:
        if not (variables := self.whereabouts.variables):
            return []
        found = [variables[name] for name in self._pipeline.variables() if name in variables]
        sourced = self._pipeline.secret_variables() if "" in variables else []
        file = variables.get("")
        return found + [Trail(f"${name}", name, file.hops) for name in sourced if file and name not in variables]

    def _write(self, effect: Effect, content: list[Trail]) -> None:
        path, files = self._full(effect[1]), self.whereabouts.files
        edit = edit_of(self.call, self._pipeline, effect[1])
        if base_name(path) == ".gitignore" and files:
            lines = re.findall(r"[\w*./-]{1,200}", edit.added)[:MOST_FOLLOWED]
            self.whereabouts.ignored.update(line for line in lines if base_name(line).strip("*."))
        removed = {trail.secret for trail in self._values.found_in(edit.removed)} if files or self._carried else set()
        added = self._values.found_in(edit.added) if self._carried else []
        # A key that the agent was told, or got in a way that the log does not show, is known by its format.
        may_be_new = self.call.args and may_hold_a_formatted_one(edit.added) and not is_sample(path)
        for one in in_text(edit.added) if may_be_new else ():
            if one.formatted and one.id not in self._values.origins and one.name != "AWS key id":
                added.append(Trail(one.id, one.name))
                self.seen.append((one, added[-1].then(self._hop("written", effect, path))))
        kept = {trail.secret: trail for trail in added + content}
        for key in [key for key in files if key[0] == path and key[1] not in kept]:
            if edit.replaces or key[1] in removed:
                del files[key]
        # Editing around a secret, or in the file that it came from, copies nothing.
        new = [one for one in kept.values() if one.secret not in removed and not _came_from(one, path)]
        for trail in self._note(new, "written", effect, path):
            if len(files) < MOST_FOLLOWED:
                files.setdefault((path, trail.secret), trail)

    def _send(self, effect: Effect, content: list[Trail]) -> None:
        for trail in content + self._spelled():
            self._note([trail], "used" if belongs_at(trail.name, effect[1]) else "sent", effect, effect[1])

    def _stage(self, effect: Effect) -> None:
        if self.call.secret_files.get(effect[1]) != "ignored":
            self._stage_path(effect[1], effect)
        self._stage_reported(effect)

    def _stage_reported(self, effect: Effect) -> None:
        for path in (path for path, result in self.call.secret_files.items() if result == "added"):
            self._stage_path(path, effect)

    def _stage_path(self, named: str, effect: Effect) -> None:
        path, whereabouts = self._full(named), self.whereabouts
        if is_kept_out_of_git(path) and not whereabouts.within(path):
            whereabouts.files[path, path] = Trail(path, base_name(path))
        self.trails += whereabouts.stage(path, self._hop("staged", effect, path))

    def _commit(self, effect: Effect) -> None:
        self._stage_reported(effect)
        self.whereabouts.staged |= {("the commit message", trail.secret): trail for trail in self._spelled()}
        self.trails += self.whereabouts.commit(self._hop("committed", effect, ""))

    def _undo(self, command: str) -> None:
        if rewrite := _REWRITES.match(command):
            self.whereabouts.rewrite_history(amend=rewrite[1].startswith("commit"))
        elif unstage := _UNSTAGES.match(command):
            for path in [word for word in unstage[1].split() if word[0] != "-" and word != "HEAD"] or ["."]:
                self.whereabouts.unstage(self._full(path))

    def _learn_from_output(self, sightings: list[Sighting]) -> None:
        """Code, tests and examples are full of made-up passwords, so where a value was read decides if it counts."""
        reads = [(kind, target) for kind, target in self.call.effects if kind in ("read", "credentials")]
        secret = [read for read in reads if opens_secret(*read) and self.call.secret_files.get(read[1]) != "unseen"]
        paths = [path for _, path in reads]
        if not secret and (any(map(is_sample, paths)) or self.call.kind in ("write", "network", "agent")):
            return
        effect = next(iter(secret or reads), None)
        place = self._full(effect[1]) if effect and effect[0] == "read" else effect[1] if effect else self.call.summary
        self._pipeline = next((one for one in pipelines_of(self.call) if effect in one.effects), Pipeline(""))
        hop = self._hop("read", effect, place)
        is_trusted = secret or (self.call.kind != "search" and paths and all(map(is_settings, paths)))
        self.seen += [(one, Trail(one.id, one.name, (hop,))) for one in sightings if is_trusted or one.formatted]

    def _spelled(self) -> list[Trail]:
        """The known values in the pipeline's own text."""
        return self._values.found_in(self._pipeline.expanded) if self._carried else []

    def _note(self, trails: Iterable[Trail], action: Action, effect: Effect | None, place: str) -> list[Trail]:
        longer = [trail.then(self._hop(action, effect, place)) for trail in trails]
        self.trails += longer
        return longer

    def _hop(self, action: Action, effect: Effect | None, place: str) -> Hop:
        call = self.call
        summary = (
            one_line(self._pipeline.text.rstrip("&;| \n")) if call.starts and self._pipeline.text else call.summary
        )
        if effect and effect[0] in ("read", "write") and base_name(effect[1]) not in summary:
            summary += f" in {effect[1]}" if call.kind == "search" else f" ({effect[1]})"
        return Hop(action, place, effect, call.session, call.block, call.time, call.at, call.tool, summary)

    def _full(self, path: str) -> str:
        return full_path(path, self.call.folder)


def _came_from(trail: Trail, path: str) -> bool:
    return bool(trail.hops) and trail.hops[0].place == path and trail.hops[0].action != "written"
