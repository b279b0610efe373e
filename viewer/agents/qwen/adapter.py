"""Qwen Code's logs: Claude Code's envelope around messages in the form of Gemini's API."""

from viewer.agents.claude import layout as claude
from viewer.agents.draft import Title
from viewer.agents.gemini.tools import images_in, texts_in
from viewer.agents.qwen import layout, presence, tools
from viewer.agents.records import Json, count, mapping, mappings, moment, text
from viewer.agents.results import end_later
from viewer.agents.tree import TreeAdapter, TreeState
from viewer.model.blocks import Gap, Outcome
from viewer.model.ids import digest, session_id
from viewer.model.sessions import Tokens, Usage

_BOOKKEEPING = {
    *("attribution_snapshot", "file_history_snapshot", "branch_checkpoint", "at_command", "user_text_elements"),
    *("session_source", "session_sources_snapshot", "session_model", "parent_session", "omni_recall", "turn_result"),
    *("session_artifact_event", "session_artifact_snapshot", "goal_state", "goal_turn_end"),
    *("agent_bootstrap", "agent_retry", "agent_session_ready", "background_task_completed"),
}
# The subtypes of `user` records that the user did not type.
_NOT_TYPED = {"notification": "Notification", "cron": "Scheduled prompt", "goal_runtime": "Injected text"}
_TASK_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "error", "cancelled": "interrupted"}
# The id of a request for a reply has this between the session's id and the prompt's number.
_MAIN_REQUEST = "########"


class Qwen(TreeAdapter[TreeState]):
    name = layout.AGENT
    label = "Qwen Code"
    state_type = TreeState
    resume = "qwen --resume {}"
    probe = presence.RuntimeFiles

    files = layout.FILES
    default_roots = staticmethod(layout.default_roots)
    recognise = staticmethod(layout.recognise)
    side_folder = staticmethod(layout.side_folder)
    # A sub-agent's `.meta.json` has the same fields as Claude Code's.
    hints = staticmethod(claude.hints)
    result = staticmethod(tools.full_result)

    def read(self, record: Json) -> None:
        kind, subtype, uuid = text(record.get("type")), text(record.get("subtype")), text(record.get("uuid"))
        self.time, native = moment(record.get("timestamp")), uuid or f"r{self.state.position}"
        self._envelope(record)
        # Other records branch too, such as a title that another process adds.
        self.follow(uuid, text(record.get("parentUuid")) if subtype == "rewind" else self.state.leaf)
        if kind == "system":
            self._system(subtype, native, mapping(record.get("systemPayload")))
        elif kind not in ("user", "assistant", "tool_result"):
            self.unknown(kind)
        elif not isinstance(mapping(record.get("message")).get("parts"), list) and "usageMetadata" not in record:
            self.problem(f"the {kind} record has no message parts")
        elif kind == "user":
            self._user(subtype, native, record)
        elif kind == "assistant":
            self._reply(native, record)
        else:
            self._results(record)

    def _envelope(self, record: Json) -> None:
        session, origin = self.main.session, text(mapping(record.get("forkedFrom")).get("sessionId"))
        session.logged_cwd = session.logged_cwd or text(record.get("cwd")) or None
        if branch := text(record.get("gitBranch")):
            session.branch, session.in_repository = branch, True
        if not session.owner and record.get("agentId") == self.claim.native_id:
            session.owner = session_id(self.name, text(record.get("sessionId")))
        self.state.copying = bool(origin)
        if origin:
            session.logged_origin = session_id(self.name, origin)

    def _user(self, subtype: str, native: str, record: Json) -> None:
        parts = tools.parts_of(record)
        # The parts can hold more than was typed, such as a hook's context.
        words = text(mapping(record.get("systemPayload")).get("displayText")) or "\n\n".join(texts_in(parts))
        if label := _NOT_TYPED.get(subtype) or (record.get("provenance") == "system" and "Injected text"):
            self.note(native, label, words)
            self._end_task(mapping(mapping(record.get("systemPayload")).get("backgroundTask")))
            self.active("working")
        else:
            self.prompt(native, words, len(images_in(parts)), mid_turn=subtype == "mid_turn_user_message")

    def _end_task(self, task: Json) -> None:
        """Update the call whose command or sub-agent was left running, if the notification names it."""
        call = self.call_for(text(task.get("toolUseId")))
        if call.is_call and (outcome := _TASK_OUTCOMES.get(text(task.get("status")))):
            end_later(call, outcome, None, self.time)
            self.main.put(call)

    def _reply(self, native: str, record: Json) -> None:
        session, parts = self.main.session, tools.parts_of(record)
        session.context_window = count(record.get("contextWindowSize")) or session.context_window
        if (tokens := _tokens(mapping(record.get("usageMetadata")))) != Tokens() and not self.copying:
            self.use(Usage(native, self.state.position, self.time, text(record.get("model")) or None, tokens))
        thoughts = "".join(text(part.get("text")) for part in parts if part.get("thought"))
        self.say(f"{native}-thoughts", thoughts, thinking=True)
        self.say(native, "".join(texts_in(parts)))
        calls = [mapping(part["functionCall"]) for part in parts if "functionCall" in part]
        for index, call in enumerate(calls):
            self._call(text(call.get("id")) or f"{native}-{index}", call, native)
        if session.owner and not calls:
            # A sub-agent's calls follow its reply in records of their own.
            self.active("working")
            session.may_be_done = session.calls_follow_at_once = bool(texts_in(parts))
        elif not calls:
            self.active("idle")

    def _call(self, call_id: str, call: Json, request: str) -> None:
        block = self.new(call_id, "tool_call", call_id=call_id, request=request)
        tools.describe_call(block, text(call.get("name")), mapping(call.get("args")))
        block = self.start(block)
        if block.kind == "agent" and not self.copying:
            self.main.link(f"call {call_id}", block.id)
            self.main.link(f"prompt {digest(text((block.args or {}).get('prompt')).strip())}", block.id)

    def _results(self, record: Json) -> None:
        for response in tools.responses_in(record):
            call = self.call_for(tools.call_id_of(response, record))
            self.finish(call, tools.result_of(call, response, record))
            # When the user refuses or stops a call, the turn ends. A rule's refusal goes back to the model.
            stopped = mapping(record.get("toolCallResult")).get("status") == "cancelled"
            self.active("idle" if stopped else "working")

    def _system(self, subtype: str, native: str, payload: Json) -> None:
        match subtype:
            case "ui_telemetry":
                self._telemetry(native, mapping(payload.get("uiEvent")))
            case "chat_compression":
                self._compression(native, payload)
            case "slash_command" if payload.get("phase") == "invocation":
                self.command(native, text(payload.get("rawCommand")))
            case "slash_command":
                items = mappings(payload.get("outputHistoryItems"))
                self.command_output(native, "\n".join(filter(None, (text(item.get("text")) for item in items))))
            case "custom_title":
                rank = Title.GENERATED if payload.get("titleSource") == "auto" else Title.CHOSEN
                self.main.offer_title(text(payload.get("customTitle")), Title.INHERITED if self.copying else rank)
            case "agent_launch_prompt":
                self.prompt(native, text(payload.get("displayText")))
            case "rewind":
                self.active("idle")
            case _ if subtype not in _BOOKKEEPING:
                self.unknown(f"system/{subtype}")

    def _telemetry(self, native: str, event: Json) -> None:
        """Most of it repeats other records. Failed requests and those for summaries and memory are only here."""
        name, request = event.get("event.name"), text(event.get("prompt_id"))
        if name == "qwen-code.api_error" and _MAIN_REQUEST in request and not event.get("subagent_name"):
            self.fail(native, text(event.get("error_message") or event.get("error")))
        elif name == "qwen-code.api_response" and (
            request.startswith(("compress-", "side-query")) or text(event.get("subagent_name")).startswith("managed-")
        ):
            given, cached = count(event.get("input_token_count")), count(event.get("cached_content_token_count"))
            self.use_aside(Tokens(max(0, given - cached), count(event.get("output_token_count")), cached))

    def _compression(self, native: str, payload: Json) -> None:
        info, first = mapping(payload.get("info")), next(iter(mappings(payload.get("compressedHistory"))), {})
        summary = "\n\n".join(texts_in(first.get("parts")))
        summary = summary.partition("<state_snapshot>")[2].partition("</state_snapshot>")[0] or summary
        sizes = Gap(
            tokens_before=count(info.get("originalTokenCount")) or None,
            tokens_after=count(info.get("newTokenCount")) or None,
        )
        self.compacted(native, "Context compressed", sizes, summary=summary.strip())


def _tokens(usage: Json) -> Tokens:
    """Providers differ in whether the output includes the thoughts. The total tells."""
    given, cached = count(usage.get("promptTokenCount")), count(usage.get("cachedContentTokenCount"))
    output, thoughts = count(usage.get("candidatesTokenCount")), count(usage.get("thoughtsTokenCount"))
    apart = count(usage.get("totalTokenCount")) >= given + output + thoughts
    return Tokens(input=max(0, given - cached), output=output + thoughts * apart, cache_read=cached)
