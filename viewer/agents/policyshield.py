"""PolicyShield's traces: one line for each call that it checked."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from viewer.agents.adapter import Claim
from viewer.agents.draft import Title
from viewer.agents.files import Files
from viewer.agents.interleaved import Interleaved, InterleavedState
from viewer.agents.records import Json, canonical, mapping, moment, text
from viewer.agents.results import Result
from viewer.agents.vocabulary import Tool, action_of, describe, fetching, reading, unlisted, writing
from viewer.follow.files import printable
from viewer.model.blocks import Block
from viewer.model.ids import digest

# The guarded agent names its own tools. These are the names that PolicyShield's examples use.
TOOLS = {
    **dict.fromkeys(("exec", "shell", "bash", "run_command", "execute_command"), Tool("shell", ("command", "cmd"))),
    **dict.fromkeys(("read", "read_file"), reading("path", "file_path")),
    **dict.fromkeys(("write", "write_file", "edit", "edit_file"), writing("path", "file_path")),
    "delete_file": Tool("write", ("path", "file_path"), ("delete",)),
    **dict.fromkeys(("list_dir", "search_files"), Tool("search", ("path",))),
    **dict.fromkeys(("web_fetch", "http_get", "web_search"), fetching("url", "query")),
    **dict.fromkeys(("http_post", "http_request", "send_email"), Tool("network", ("url", "to"), ("network", "upload"))),
}

_HASHED = (
    "The trace has hashes in place of arguments, so rules on arguments, targets or effects"
    " could not be evaluated for those calls."
)
_ROTATED = re.compile(r"trace_\d+")
_FIELDS = {"timestamp", "session_id", "tool", "verdict"}


class PolicyShield(Interleaved[InterleavedState]):
    name = "policyshield"
    label = "PolicyShield"
    state_type = InterleavedState
    files = Files("trace_*.jsonl")

    @staticmethod
    def default_roots() -> list[Path]:
        # Its own default is relative to wherever the guarded program runs.
        folder = os.environ.get("POLICYSHIELD_TRACE_DIR")
        return [Path(os.path.expanduser(folder))] if folder else []

    @staticmethod
    def recognise(path: Path, record: Json | None) -> Claim | None:
        if not record or not record.keys() >= _FIELDS:
            return None
        source = printable(str(path.parent if _ROTATED.match(path.name) else path))
        return Claim(f"trace-{digest(source)}", source, part=printable(path.name))

    @staticmethod
    def result(block: Block, records: Sequence[Json]) -> Result | None:
        return None

    def read(self, record: Json) -> None:
        time, verdict = moment(record.get("timestamp")), text(record.get("verdict")).lower()
        if not (time and verdict and text(record.get("tool"))):
            self.problem("the record lacks a readable timestamp, tool or verdict")
            return
        self.time = time
        self.enter(text(record.get("session_id")) or "default")
        # Programs reuse session names, and most call their folder "traces", so the title has two parts of its path.
        where = "/".join(Path(self.claim.native_id).parts[-2:])
        self.draft.offer_title(f"{self.draft.session.native_id} ({where})", Title.NAME)
        self.draft.session.logs_results = False
        # A trace has no event ids. A failed flush is repeated in full, so equal lines count as one call, unless their
        # times are whole seconds and two real calls could be equal.
        native = digest(canonical(record))
        block = self._block(native if time.microsecond else self.unique(native), record, verdict)
        if known := self.draft.get(block.id):
            known.records = (known.records[0], self.place)
            self.draft.put(known)
            return
        self.draft.put(self.place_by_time(block, time))
        self.active()
        if time >= (self.draft.session.last_logged or time):
            self.active("working", action_of(block) if block.is_call else None)

    def _block(self, native: str, record: Json, verdict: str) -> Block:
        tool, rule = record["tool"], text(record.get("rule_id"))
        if rule.startswith("__shadow__"):
            by = f" by rule {name}" if (name := rule.removeprefix("__shadow__")) else ""
            return self.new(native, "system", label="Shadow rules", level="info", text=f"{verdict} {tool}{by}")
        args = mapping(record.get("args"))
        block = self.new(native, "tool_call", call_id=native, verdict=verdict, logged_rule=rule or None)
        block.outcome = "denied" if verdict == "block" else "unfinished"
        describe(block, tool, TOOLS.get(tool) or unlisted(args), args)
        if "args_hash" in record:
            block.label = "arguments hashed"
            if _HASHED not in self.draft.session.log_notes:
                self.draft.session.log_notes = sorted([*self.draft.session.log_notes, _HASHED])
        return block
