"""Records that are dated after their log's last change."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.codex import CodexLog
from tests.support.gemini import GeminiLog
from tests.support.logs import ClaudeLog
from tests.support.reading import assert_any_chunking_equals_whole, session_in, sessions_in

YEAR_S = 365 * 86_400


def last_written(log, time):
    os.utime(log.path, (time.timestamp(), time.timestamp()))


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize("ahead_s", [10 * 86_400 - 3_600, 70 * YEAR_S])
def test_activity_is_never_later_than_the_last_write(logs, tmp_path, ahead_s, is_last):
    start = datetime.now(UTC) - timedelta(days=9)
    written = start + timedelta(minutes=1)
    claude, codex, gemini = (kind(logs, start=start) for kind in (ClaudeLog, CodexLog, GeminiLog))
    for at in (5, ahead_s) if is_last else (5, ahead_s, 10):
        claude.prompt(f"At {at}", at=at)
        codex.record("event_msg", {"type": "user_message", "message": f"At {at}"}, at)
        gemini.message("user", f"At {at}", at)
    for log in (claude, codex, gemini):
        last_written(log, written)
    sessions = sessions_in(logs).values()
    assert [session["status"] for session in sessions] == ["unknown"] * 3
    assert all(start < datetime.fromisoformat(session["updated"]) <= written for session in sessions)
    assert_any_chunking_equals_whole(logs, tmp_path, seed=2, pieces=10)


def test_a_log_from_a_clock_that_is_years_ahead_is_active_when_it_is_written(logs):
    ClaudeLog(logs, start=datetime.now(UTC) + timedelta(days=9_000)).prompt("Go")
    session = session_in(logs)
    assert (session["status"], session["blocks"][0]["time"]) == ("working", None)
    assert "dated after the log's last change" in str(session)


def test_a_file_time_that_a_copy_reset_does_not_change_the_logged_times(logs, log):
    log.prompt("Go", at=7)
    last_written(log, datetime(1980, 1, 1, tzinfo=UTC))
    assert datetime.fromisoformat(session_in(logs)["updated"]) == log.start + timedelta(seconds=7)
