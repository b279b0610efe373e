"""A call as its pipelines, within each of which data flows from what is read to what is written or sent."""

import re
from dataclasses import dataclass, field

from viewer.model.calls import Call
from viewer.secrets.names import holds
from viewer.secrets.sightings import strings_in

Effect = tuple[str, str]

# Commands whose output has no value of their input: a count, a checksum, the names alone, a public or encrypted form.
_NO_VALUES = re.compile(
    r"""(?x) (e?grep|rg)\ (.*\ )? (-[a-zA-Z]*[cqlL][a-zA-Z]*|--(count|quiet|silent|files-with\S+)) (\ |$)
    | (wc|cmp|md5|md5sum|sha\d*sum|shasum) (\ |$) | diff\ (-q|--brief)
    | cut\ (?=.*-d\ ?=) .* -f\ ?1 (\ |$) | awk\ -F\ ?=\ \{\ ?print\ \$1\ ?\} | jq\ (-r\ )?keys\b
    | sed\ (-[Ee]\ )? s.=\.[*+] | e?grep\ -\w*o\w*\ (-\w+\ )? \^\[[^\]]*\][*+]=?[ ]
    | gpg\ (.*\ )? (-[ec]|--encrypt|--symmetric)\b | openssl\ (req|x509|.*\ -pubout)\b
    """
)
_VARIABLE = re.compile(r"""(?:\$\{?(?:env:)?|environ(?:\.get\(|\[)["']|getenv\(["']|process\.env\.)(\w{1,80})""")
_CAPTURE = re.compile(r"""(\w+) ?= ?"?(?:\$\(|`)?\s*$|(?:export|eval) "?\$\(\s*$""")


@dataclass
class Pipeline:
    text: str
    # The end of the line before it.
    lead: str = ""
    effects: list[Effect] = field(default_factory=list)

    def targets(self, kind: str) -> list[str]:
        return [target for one, target in self.effects if one == kind]

    @property
    def expanded(self) -> str:
        """With the values of the line's own variables."""
        return "\n".join([self.text, *self.targets("run")])

    @property
    def drops_values(self) -> bool:
        """Whether what comes out of it has no value that went in."""
        return any(map(_NO_VALUES.match, self.targets("run")))

    def passes_on(self, read: Effect) -> bool:
        """Whether the command that has this effect hands the content to the next."""
        commands = [target for kind, target in self.effects[: self.effects.index(read)] if kind == "run"]
        return not any(map(_NO_VALUES.match, commands[-1:])) and not self._sources(read)

    def captures(self, read: Effect) -> str | None:
        """The variable that the content goes into. It is empty if the content is a file of variables."""
        if self._sources(read):
            return ""
        found = _CAPTURE.search(self.lead)
        return (found[1] or "") if found and not self.drops_values else None

    def variables(self) -> list[str]:
        return list(dict.fromkeys(_VARIABLE.findall(self.text)))

    def secret_variables(self) -> list[str]:
        return [name for name in self.variables() if holds(name) and name != "PWD"]

    def _sources(self, read: Effect) -> bool:
        return ("execute", read[1]) in self.effects


def pipelines_of(call: Call) -> list[Pipeline]:
    """A call that is no command line is one pipeline, whose text is its arguments."""
    effects = [(kind, target) for kind, target in call.effects]
    if not call.starts:
        return [Pipeline("\n".join([call.target, *(text for _, text in strings_in(call.args))]), "", effects)]
    line, starts = call.target.encode(errors="replace"), sorted(set(call.starts))
    found = {
        start: Pipeline(
            line[start:end].decode(errors="replace"), line[max(0, start - 90) : start].decode(errors="replace")
        )
        for start, end in zip(starts, [*starts[1:], len(line)], strict=True)
    }
    for start, effect in zip(call.starts, effects, strict=True):
        found[start].effects.append(effect)
    return list(found.values())
