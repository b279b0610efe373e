"""The replay buffer, and what the JSON stream sends a client that comes back."""

import random

import pytest

from viewer.model.buffer import ReplayBuffer


def filled(count, size=20):
    buffer = ReplayBuffer(size)
    for _ in range(count):
        buffer.append("add_block")
    return buffer


def ids(events):
    return [event.id for event in events]


def test_the_buffer_keeps_the_last_twenty_and_numbers_past_evictions():
    buffer = ReplayBuffer()
    appended = [buffer.append("update_block") for _ in range(25)]
    assert ids(appended[:2]) == ["evt_001", "evt_002"]
    assert ids(buffer) == [f"evt_{number:03}" for number in range(6, 26)]


def test_ids_compare_as_numbers():
    assert ids(filled(1001).after("evt_999").events) == ["evt_1000", "evt_1001"]


@pytest.mark.parametrize(("asked", "count"), [("evt_006", 19), ("evt_024", 1), ("evt_025", 0)])
def test_an_id_in_the_buffer_gives_just_what_follows(asked, count):
    events, exact = filled(25).after(asked)
    assert (len(events), exact) == (count, True)


@pytest.mark.parametrize("asked", [None, "", "evt_005", "evt_000", "evt_026", "nonsense"])
def test_any_other_id_gives_everything_and_says_so(asked):
    events, exact = filled(25).after(asked)
    assert (len(events), exact) == (20, False)


def test_clearing_restarts_the_count():
    buffer = filled(5)
    buffer.clear()
    assert len(buffer) == 0
    assert buffer.append("clear_all").id == "evt_001"


@pytest.fixture
def server(serve, logs, log):
    log.prompt("start")
    running = serve(logs)
    running.session(log.id, block_count=1)
    return running


def say(server, log, count):
    total = server.session(log.id)["block_count"] + count
    for number in range(count):
        log.say(f"reply {number}")
    server.session(log.id, block_count=total)


def kinds(messages):
    return [message.event for message in messages]


def test_no_id_gets_the_buffered_events(server, log):
    say(server, log, 29)
    epoch = server.cursor(log.id).partition(".")[2]
    assert [message.id for message in server.replay(log.id)] == [f"evt_{n:03}.{epoch}" for n in range(11, 31)]


def test_the_buffer_size_is_a_flag(serve, logs, log):
    for number in range(10):
        log.prompt(str(number))
    server = serve(logs, "--replay-events", 3)
    server.session(log.id, block_count=10)
    assert [message.data["text"] for message in server.replay(log.id)] == ["7", "8", "9"]


def test_what_a_client_gets_depends_on_how_much_it_missed(server, log):
    for missed, opening, count in [
        (1, [], 1),
        (19, [], 19),
        (20, ["catch_up"], 20),
        (200, ["catch_up"], 200),
        (201, ["catch_up", "clear_all"], 100),
    ]:
        cursor = server.cursor(log.id)
        say(server, log, missed)
        messages = server.replay(log.id, cursor)
        assert kinds(messages) == opening + ["add_block"] * count
        assert [one.data["text"] for one in messages[-count:]] == [f"reply {n}" for n in range(missed - count, missed)]
        assert not opening or messages[0].data["missed"] == missed


def test_a_call_is_added_then_updated_whole(server, log):
    with server.events(log.id, server.cursor(log.id)) as messages:
        call = log.call("Bash", {"command": "ls"})
        added = next(messages)
        log.result(call, "a\rb")
        updated = next(messages)
    assert (added.event, added.data["outcome"]) == ("add_block", "unfinished")
    assert updated.event == "update_block"
    assert updated.data == added.data | {"outcome": "ok", "output": "a\rb", "seconds": 1}


def test_catching_up_sends_each_changed_block_once(server, log):
    old = log.call("Bash", {"command": "sleep 9"})
    server.session(log.id, block_count=2)
    cursor = server.cursor(log.id)
    for _ in range(15):
        log.run("ls")
    log.result(old, "awake")
    say_last = log.say("last")
    server.session(log.id, block_count=18)
    messages = server.replay(log.id, cursor)
    assert kinds(messages) == ["catch_up", *["add_block"] * 15, "update_block", "add_block"]
    assert {message.data["outcome"] for message in messages[1:-1]} == {"ok"}
    assert say_last in messages[-1].data["id"]


@pytest.mark.parametrize("foreign", ["evt_001.zzzz", "evt_001", "nonsense", "evt_999.{epoch}"])
def test_a_foreign_id_starts_over(server, log, foreign):
    messages = server.replay(log.id, foreign.format(epoch=server.cursor(log.id).partition(".")[2]))
    assert kinds(messages) == ["catch_up", "clear_all", "add_block"]


def test_numbering_and_catch_up_survive_a_kill(server, log):
    cursor = server.cursor(log.id)
    say(server, log, 2)
    server.kill()
    log.say("while it was down")
    server.start()
    server.session(log.id, block_count=4)
    messages = server.replay(log.id, cursor)
    assert [message.id for message in messages] == [cursor.replace("evt_001", f"evt_00{n}") for n in (2, 3, 4)]


def test_truncation_clears_and_changes_the_epoch_but_a_compaction_only_adds_a_gap(server, log):
    cursor = server.cursor(log.id)
    with server.events(log.id, cursor) as messages:
        log.record("system", subtype="compact_boundary", compactMetadata={"preTokens": 5})
        gap = next(messages)
        log.path.write_bytes(b"")
        notice, clear = next(messages), next(messages)
    assert (gap.event, gap.data["type"]) == ("add_block", "gap")
    assert (notice.data["reason"], clear.event) == ("truncated", "clear_all")
    assert clear.id.startswith("evt_000.")
    assert clear.id.partition(".")[2] != cursor.partition(".")[2]


def test_a_client_cut_off_anywhere_ends_equal_to_a_fresh_load(server, log):
    chance, cursor, open_calls = random.Random(7), server.cursor(log.id), []
    held = {block["id"]: block for block in server.get(f"/api/sessions/{log.id}/blocks")["blocks"]}
    for turn in range(25):
        for _ in range(chance.choice([1, 5, 19, 40])):
            if open_calls and chance.random() < 0.4:
                log.result(open_calls.pop(chance.randrange(len(open_calls))), "done")
            else:
                open_calls.append(log.call("Bash", {"command": "ls"}))
        log.raw({"type": "custom-title", "customTitle": f"turn {turn}"})
        server.session(log.id, title=f"turn {turn}")
        while cursor != server.cursor(log.id):
            messages = server.replay(log.id, cursor)
            for message in messages[: chance.randint(1, len(messages))]:
                if message.event != "catch_up":
                    assert (message.data["id"] in held) == (message.event == "update_block")
                    held[message.data["id"]], cursor = message.data, message.id
    assert list(held.values()) == server.get(f"/api/sessions/{log.id}/blocks", limit=10_000)["blocks"]
