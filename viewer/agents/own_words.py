"""The words that adapters write into blocks themselves, in labels and notes, and that a log therefore need not hold."""

_OWN_WORDS = b"""
    aborted above after agent ahead allow another api approved arguments assertions attached automatically background
    because before below block branch brief came cancelled caveat changed characters cleared command compacted
    compaction completed compressed content context continued copy could dated deleted denied done earlier encrypted
    entry errors evaluated exceeded exited extension failed failures false files from generated goal goes handed
    hashed history holds hook image injected inline input interrupted killed lacks left limit lines logged longer
    marked mentioned messages model more moved network notice notification null omitted only output passed patch plan
    previous printed prompts question readable reasoning recap reply request response results resumed retry review
    rewound rules running scheduled script session shadow shell shown signal skill start stopped summary system taken
    tasks tests that thinking this timed timeout tokens tool trimmed true truncated turns user verification waited
    warning were which with workflow
"""
# Counts, exit codes and the line numbers of diffs are computed.
_MOST_DIGITS = 6


def is_own(word: bytes) -> bool:
    """For a folded word, or a part of one. Any word of one or two letters counts."""
    return word in _OWN_WORDS or (word.isascii() and len(word) <= 2) or (word.isdigit() and len(word) <= _MOST_DIGITS)
