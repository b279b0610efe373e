"""Codex's prompts and replies. Most are logged twice: as the model saw them (an item) and as the screen showed
them (an event)."""

import re
from typing import Any, Literal

from msgspec import Struct

from viewer.agents.adapter import Adapter
from viewer.agents.codex import outputs
from viewer.agents.codex.waits import Waits
from viewer.agents.draft import Title
from viewer.agents.records import Json, text
from viewer.model.blocks import Place
from viewer.model.ids import digest

_INJECTED = re.compile(
    r"\s*(# AGENTS\.md|<(environment_context|user_instructions|turn_aborted)\b|<(\w+)[ >].*</\3>\s*\Z)", re.DOTALL
)
_IMAGE_FRAME = re.compile(r"</?image\b[^>]*>")
_REQUEST = re.compile(r"## My request(?: for Codex)?:")
_ATTACHED = "# Files mentioned by the user:"
_PLAN_TAG = re.compile(r"^<proposed_plan>|</proposed_plan>(?=\r?$)", re.MULTILINE)
_CWD = re.compile(r"<cwd>((?:(?!<cwd>).)*?)</cwd>|Current working directory: (.*)")
_PENDING_CHARS = 2_000


class MessageState(Struct):
    is_child: bool = False
    in_review: bool = False
    answered: bool = False
    # Until the first prompt event, a user item is treated as a prompt. An event may correct that later.
    has_prompt_events: bool = False
    unconfirmed: str | None = None
    # After the first prompt event, a user item waits here for its event. If none comes, it was injected text.
    pending: tuple[Place, str] | None = None
    pending_images: tuple[Place, int] | None = None
    # The latest reply, and whether it came as an event, while its duplicate may still follow.
    unpaired: tuple[str, bool] | None = None


class Messages:
    def __init__(self, adapter: Adapter[Any], state: MessageState) -> None:
        self._adapter, self._draft, self._state = adapter, adapter.main, state

    def model_acts(self) -> None:
        state = self._state
        if state.pending:
            block = self._adapter.new(f"i{self._adapter.state.position}", "system", label="Injected text", level="info")
            block.text, block.records = state.pending[1], (state.pending[0],)
            self._adapter.add(block)
        state.unconfirmed, state.pending, state.answered = None, None, state.answered or not self._adapter.copying

    def thought(self, native: str, texts: list[str]) -> None:
        self.model_acts()
        self._add_text(native, "thinking", "\n\n".join(texts))

    def reply(self, native: str, texts: list[str], *, event: bool) -> None:
        self.model_acts()
        words = _PLAN_TAG.sub("", "\n\n".join(texts))
        (earlier, was_event), self._state.unpaired = self._state.unpaired or ("", event), None
        duplicate = self._draft.get(earlier) if was_event != event else None
        if duplicate and (duplicate.order == self._draft.session.last_order or duplicate.text == words):
            duplicate.text = duplicate.text if event or not words.strip() else words
            self._draft.put(duplicate)
        elif block_id := self._add_text(native, "assistant", words):
            self._state.unpaired = (block_id, event)

    def user_item(self, payload: Json) -> None:
        adapter, state, session = self._adapter, self._state, self._draft.session
        texts, images = outputs.texts_in(payload.get("content")), len(outputs.images_in(payload.get("content")))
        injected = [part for part in texts if _INJECTED.match(part)]
        preamble, typed = _split_prompt([part for part in texts if not _INJECTED.match(part)])
        state.pending_images = (adapter.place, images) if images else None
        for found in (_CWD.search(part) for part in injected if part.startswith("<environment_context>")):
            session.logged_cwd = session.logged_cwd or (found[1] or found[2] if found else None)
        if injected and not injected[0].startswith("<turn_aborted>"):
            label = "Notification" if injected[0].startswith("<subagent_notification>") else "Injected text"
            adapter.note(f"i{adapter.state.position}", label, "\n\n".join(injected))
            if label == "Notification":
                Waits(adapter).notified(injected[0])
        if typed and state.has_prompt_events:
            state.pending = (adapter.place, typed if len(typed) <= _PENDING_CHARS else f"{typed[:_PENDING_CHARS]} […]")
        elif (preamble or typed or images) and not state.has_prompt_events:
            state.unconfirmed = self._prompt(preamble, typed, images, None)

    def prompt_event(self, payload: Json, turn: str) -> None:
        state = self._state
        preamble, typed = _split_prompt(outputs.texts_in(payload.get("message") or payload.get("content")))
        if state.in_review:
            # Codex generates this prompt itself and logs it twice, so the id comes from its text.
            self._adapter.note(f"review-{digest(typed, turn)}", "Review request", typed)
            return
        if state.unconfirmed and not state.answered:
            self._mark_others_injected(state.unconfirmed)
        images = len(outputs.images_in(payload.get("images") or payload.get("content")))
        self._prompt(preamble, typed, images, state.unconfirmed)
        state.has_prompt_events, state.unconfirmed, state.pending, state.pending_images = True, None, None, None

    def agent_message(self, native: str, payload: Json) -> None:
        words = "\n".join(outputs.texts_in(payload.get("content")))
        body = words.partition("Payload:\n")[2] if words.startswith("Message Type:") else words
        label = "Brief" if words.startswith("Message Type: NEW_TASK") else f"From {text(payload.get('author'))}"
        self._adapter.note(native, label, body.strip() or "The log holds this only in encrypted form.")

    def goal(self, goal: Json) -> None:
        """The goal is logged again whenever its use of tokens changes, so only other changes are shown."""
        status, objective = text(goal.get("status")), text(goal.get("objective"))
        if (key := digest(status, objective)) != self._adapter.batch.recall("goal"):
            self._adapter.batch.remember("goal", key)
            self._adapter.note("", "Goal" if status in ("", "active") else f"Goal ({status})", objective)

    def _add_text(self, native: str, type: Literal["assistant", "thinking"], words: str) -> str | None:
        if not words.strip():
            return None
        block = self._adapter.new(native, type, text=words)
        self._adapter.add(block)
        return block.id

    def _mark_others_injected(self, confirmed: str) -> None:
        """Turn earlier user items into injected text, as the first prompt event shows which one was typed."""
        for block in self._draft.blocks_from(0):
            if block.type == "user" and block.id != confirmed:
                block.type, block.label, block.level = "system", "Injected text", "info"
                self._draft.put(block)
        if self._draft.session.title_rank <= Title.PROMPT:
            self._draft.session.title_rank = 0

    def _prompt(self, preamble: str, typed: str, images: int, replacing: str | None) -> str:
        adapter, state, session = self._adapter, self._state, self._draft.session
        block = self._draft.get(replacing or "") or adapter.new("", "user")
        place, item_images = state.pending_images or (adapter.place, 0)
        block.text, block.images = typed, item_images or images or None
        block.records = tuple(sorted({*block.records, place, adapter.place}))
        if state.is_child and not adapter.copying:
            block.type, block.label, block.level = "system", "Brief", "info"
            session.links = session.links if state.answered else [*session.links, f"prompt {digest(typed.strip())}"]
        self._draft.put(block)
        if preamble:
            adapter.note(f"{block.id}-preamble", *_described(preamble))
        if not (state.is_child and adapter.copying):
            self._draft.offer_title(typed, Title.INHERITED if adapter.copying else Title.PROMPT)
        session.open_questions = []
        adapter.active("working")
        return block.id


def _split_prompt(texts: list[str]) -> tuple[str, str]:
    """What an editor or the app put before the typed text, such as open or attached files, and the typed text."""
    whole = "\n\n".join(part for part in texts if not _IMAGE_FRAME.fullmatch(part))
    if whole.lstrip().startswith("#") and (found := _REQUEST.search(whole)):
        return whole[: found.start()].strip(), whole[found.end() :].strip()
    return "", whole


def _described(preamble: str) -> tuple[str, str]:
    """A label and a text for the block that shows a prompt's preamble."""
    if not preamble.startswith(_ATTACHED):
        return "Editor context and attached files" if _ATTACHED in preamble else "Editor context", preamble
    lines = preamble.removeprefix(_ATTACHED).splitlines()
    return "Attached files", "\n".join(line.removeprefix("## ") for line in lines if line.strip())
