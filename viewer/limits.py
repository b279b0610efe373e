"""Defaults and limits. docs/reference.md lists what happens past each."""

HOST = "127.0.0.1"
PORT = 8377
REPLAY_EVENTS = 20
HISTORY_CALLS = 100
SCRATCHPAD_BUDGET = 90_000
DEMO_BUDGET = 800
# The kinds of cause under Needs you, and the severities of its hits.
ALERT_KINDS = ("waiting", "failed", "hit", "loop", "budget")
ALERT_SEVERITIES = ("high", "critical")
USAGE_KEYS = ("day", "project", "model", "agent", "machine", "session")

LINE_BYTES = 128 * 1024 * 1024
SIDE_FILE_BYTES = 16 * 1024 * 1024
SCRATCHPAD_FILE_BYTES = 16 * 1024 * 1024
RULE_FILE_BYTES = 1024 * 1024
CONFIG_FILE_BYTES = 1024 * 1024
HOOK_PAYLOAD_BYTES = 32 * 1024 * 1024
# One message from another machine.
MESSAGE_BYTES = 32 * 1024 * 1024
SHELL_CHARS = 200_000

STORED_OUTPUT_CHARS = 8_000
STORED_DIFF_CHARS = 12_000
SUMMARY_CHARS = 200

QUERY_CHARS = 1_000
QUERY_WORDS = 64
SEARCH_SECONDS = 20
# Of each output or diff.
SEARCHED_CHARS = 5_000_000
# What a block shows before "Show all".
SHOWN_TEXT_CHARS = 20_000
SHOWN_ARGUMENT_CHARS = 4_000
# A request is shown whole or, past this, cannot be allowed from a page.
APPROVAL_CHARS = 200_000
# More than this would stall a tab.
WHOLE_CHARS = 1_000_000
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PAGE_BLOCKS = 100
CATCH_UP_BLOCKS = 200
BURST_BLOCKS = 1_000
LISTED_PROBLEMS = 1_000
STREAMS_PER_BROWSER = 4
STREAMS = 1_000
