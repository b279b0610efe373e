"""Telling a secret from what else may follow its name: code, a reference, a placeholder or a sentence."""

import re

from viewer.secrets.names import Holds, words_of

_PLACEHOLDER = re.compile(
    r"""(?x) \$\{.* | \$\(.* | \$(env:)?([A-Z_][A-Z0-9_]*|[a-z_]+|[a-z]+([A-Z][a-z]+)+|\d) (\W.*)? | %\w+% | %\(?\w*\)?s
    | [#$]?\{.*\} | <.* | `.* | \[[A-Za-z _*-]*\] | !\w+\ .* | .*(\.\.\.|\*\*\*|•••|(?i:x{6})).{0,4} | [\W_]+
    | (?i: (your|insert|replace|enter)[_\ -].* | .*(key|token|password|secret|goes)[_\ -]here | redacted | placeholder
         | true | false | null | none | nil | undefined | yes | off | required | optional | string
         | include | same-origin | inherit | unset )
    | (~|\.\.?)/.* | /[a-z.][\w.-]*(/[a-z.][\w.-]*)* | /(home|Users|run|etc|var|tmp|private)/.* | [A-Z]:\\.*
    | [a-z+]+://.* | .*(\(\?[:=]|\\[wsd][*+\]]|a-z).* |
       (process\.env|os\.environ|env|secrets|var)[.(\[:].*
    """
)
# A variable, an attribute, a call, an index or a type.
_CODE = re.compile(
    r"""(?x) [&*!@:]{0,2} [A-Za-z_][\w$]* ( (\??\.|::|->) [A-Za-z_][\w$]* [?!]? )+ ([(\[<+].* | [,;):]*)
    | [&*!@:]{0,2} [A-Za-z_]++\d{0,3}+[a-z_]*+ !? ( [(\[{] (.*[)\]}"',(\[{]|[a-z_.]*) | <.*> ) [,;?:]{0,3}
    | [A-Za-z_]+ \) [,;):]* | [brf]{1,2}["'].*
    | [(\[{|].* | [&*@:][a-z_]+ [,;)]* | (await|new|not|lambda|function|async|if|typeof)\ .*
    | [\w.\[\]]+ \  (=|==|===|!=|\||\|\||&&|\?\??|\+|or|and|if|as) \ .*
    """
)
_IDENTIFIER = re.compile(r"_*[A-Za-z]+(\d{1,3})?(_[A-Za-z]+\d{0,3})+|_*[A-Za-z][a-z]*+([A-Z][a-z]*+)+|_+[a-z]+")
_SLUG = re.compile(r"[A-Za-z][a-z]*(?:[-_.:/][a-z]+|[A-Z][a-z]+)*|[A-Z]+(?:_[A-Z]+)*")
_TYPES = frozenset(("str", "bytes", "text", "bool", "boolean", "int", "number", "any", "value", "varchar", "write"))
_FILLERS = frozenset(
    ("the", "a", "an", "of", "to", "for", "is", "in", "be", "must", "not", "or", "and", "your", "with", "if", "from")
)
_NAME_WORDS = frozenset(("password", "passwords", "passwd", "pwd", "pass", "secret", "token", "key", "credentials"))
_LONG_WORDS = ("administrator", "elasticsearch", "authentication", "authorization", "configuration", "infrastructure")
_USUAL_DEFAULTS = ("change-me", "change_me", "postgresql", "rabbitmq")
_CONSONANTS = re.compile(r"[^aeiouy]{5}|q[^u]|[jx][^aeiouyctp]")


def is_literal(value: str) -> bool:
    """Whether the text is a value itself, and does not stand for one."""
    return len(value) >= 3 and not _PLACEHOLDER.fullmatch(value) and not (" " in value and "$(" in value)


def is_setting(value: str, holds: Holds) -> bool:
    """For an environment variable or a connection string, where nearly anything is a value."""
    if not is_literal(value) or (_CODE.fullmatch(value) and not _has_digit(value)):
        return False
    return len(value) >= 4 if holds == "password" else len(value) >= 6 and (len(value) >= 8 or not value.isdigit())


def is_quoted_secret(value: str, name: str, holds: Holds) -> bool:
    """For a string in code, JSON or YAML."""
    if not is_literal(value) or len(value) < 4 or "${" in value or _repeats_name(value, name):
        return False
    if holds == "password":
        return not _is_sentence(value) and not (value.isupper() and "_" in value and not _has_digit(value))
    if holds == "key":
        return (name.isupper() or name == "auth") and is_random(value)
    return len(value) >= 8 and " " not in value and (not _SLUG.fullmatch(value) or len(value) >= 16)


def is_bare_secret(value: str, name: str, holds: Holds, *, ends_line: bool) -> bool:
    """For a value with no quotes, which is a setting in YAML or INI but an expression in code."""
    if not is_literal(value) or len(value) < 4 or _CODE.fullmatch(value) or _repeats_name(value, name):
        return False
    if holds == "key":
        return name.isupper() and is_random(value)
    if " " in value:
        return holds == "password" and not _is_sentence(value) and not re.search(r"[(){}=;,`|]", value)
    if _IDENTIFIER.fullmatch(value) or value.lower() in _TYPES:
        return False
    if value.isalpha():
        is_lower = value.islower() and not (holds == "token" and is_common_word(value))
        return ends_line and (name.isupper() or is_lower)
    return len(value) >= (6 if holds == "password" else 8) and (ends_line or _has_digit(value))


def is_random(value: str) -> bool:
    """Whether it mixes capitals, small letters and digits as a generated value does."""
    return len(value) >= 16 and " " not in value and len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]{2}", value)) >= 2


def is_common_word(value: str) -> bool:
    """There is no dictionary: any short run of letters that can be pronounced counts."""
    lower = value.lower()
    if lower in _LONG_WORDS or lower in _USUAL_DEFAULTS:
        return True
    one_word = value.isalpha() and (value[1:].islower() or value.isupper())
    return one_word and len(value) <= 12 and not _CONSONANTS.search(lower)


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def _repeats_name(value: str, name: str) -> bool:
    """As in `PASSWORD = "password"` or `token: accessToken`."""
    words = set(words_of(value))
    return bool(words) and words <= {*words_of(name), *_NAME_WORDS, "access", "refresh", "api", "new", "current"}


def _is_sentence(value: str) -> bool:
    words = re.findall(r"[a-z]+", value.lower())
    return " " in value and (not _FILLERS.isdisjoint(words) or not {"password", "passwords"}.isdisjoint(words))
