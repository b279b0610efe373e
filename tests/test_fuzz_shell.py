"""The shell parser on generated and hostile command lines."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from tree_sitter import Parser

from tests.support.fuzz import examples, lines_of
from viewer.shell import parse
from viewer.shell.effects import effects_of

SHELL_WORDS = [
    *("ls", "rm", "-rf", "a.py", "./x", "/", ".", "..", "-", "--", "1", "0x1F", "2#1", "-1", "a=b", "--a=b", "a+=b"),
    *("@", "a@b:c", ",", "+", ":", "é", "²", "time", "coproc", "test", "_", "\\", "a\\ b", *sorted(parse._KEYWORDS)),
]
SHELL_SYNTAX = [
    *("|", "&&", "||", ";", "&", "\n", "(", ")", "{", "}", "$(", "`", "<(", "'", '"', "$a", "${a}", "<", ">", "2>&1"),
    *("<<E", "\nE\n", "<<<", "[[", "]]", "$((", "#", "\0", "''", "cd", "pushd", "popd", "sudo", "env", "xargs", "eval"),
    *("find", "-exec", "-name", "sh -c", "python -c", "curl", "-d", "git", "push", "tar", "cp", "scp", "/dev/tcp/"),
]


@examples(50)
@given(lines_of(SHELL_WORDS, 4).map(str.strip) | st.text("ax019_./-:,+@= ", min_size=1, max_size=9))
def test_the_fast_path_for_plain_words_agrees_with_the_grammar(line):
    assume(parse._BARE.fullmatch(line) and line.split()[0] not in parse._KEYWORDS)
    # A trailing newline changes nothing for a shell, but makes the line too complex for the fast path.
    assert not parse._BARE.fullmatch(f"{line}\n")
    assert parse.commands_in(line) == parse.commands_in(f"{line}\n")


@examples(50)
@given(lines_of(SHELL_WORDS + SHELL_SYNTAX * 2, 14))
def test_every_effect_of_any_command_line_has_a_target(line):
    assert all(effect.target for effect in effects_of(line))


@examples(50)
@given(lines_of(SHELL_WORDS + SHELL_SYNTAX, 8))
def test_a_plain_or_alphanumeric_word_holds_no_expansion_or_command(line):
    """The parser relies on this to skip such words' children."""
    walk, pending = parse._Walk(line), [Parser(parse._BASH).parse(line.encode()).root_node]
    while pending:
        pending += (node := pending.pop()).named_children
        for child in node.named_children if node.type == "command" else []:
            source = parse._source(child)
            if child.type == "word" or (source.isalnum() and not child.type.endswith(("_redirect", "_assignment"))):
                assert (walk._words(child), walk._within(child, 0)) == ([parse._unescaped(source)], [])


# At this size, quadratic work would not end.
LONG = 200_000


@pytest.mark.parametrize("piece", [")", "a|", "a=("])
def test_a_line_that_would_stall_the_grammar_is_read_in_part(piece):
    kinds = [effect.kind for effect in effects_of("cat .env\n" + piece * (LONG // 4))]
    assert (kinds[:2], kinds[-1]) == (["run", "read"], "unread")


def test_a_long_valid_line_is_read_whole():
    line = "cat > a.md <<E\n" + "| a | $b |\n" * 1_000 + "E\nrm a.md"
    assert [effect.kind for effect in effects_of(line)] == ["write", "run", "run", "delete"]


def test_variables_expand_within_a_budget():
    (command,) = parse.commands_in(f"a={'b' * 4_000}; echo {'$a ' * 5_000}")
    assert (command.words[1], command.words[-1]) == ("b" * 4_000, "$a")
