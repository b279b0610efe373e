"""What a call's output says about the secret files and credentials that the call named."""

import re

from viewer.model.blocks import Block
from viewer.model.secrets import FileResult
from viewer.secrets.files import base_name, is_secret_file, opens_secret
from viewer.secrets.names import holds

# Only a short output can consist of nothing but messages.
_SHORT_CHARS = 4_000
_MESSAGE = re.compile(
    r"(?i)\s*(exit code:? \d+|\(.{0,40}(no output|empty)\)|no (matches|files) found.*|found \d+ .*|\d{1,4}|[-=]+"
    r"|<system-reminder>.*|[\w./~\\:-]*\.[\w-]+(:\d+)?|)\s*"
)
_FAILURE = re.compile(
    r"(?i)no such file|permission denied|operation not permitted|is a directory|cannot find path|does not exist"
)
_PLAIN_READER = re.compile(r"(cat|head|tail|grep|rg|echo|ls|pwd|git|find|test) ")
_ENVIRONMENT = ("env", "printenv")
_VARIABLE = re.compile(r"(\w+)=[^@]*")
_ADDED = re.compile(r"^(?: create mode \d+ |\tnew file: +|A  )(\S+)\r?$", re.MULTILINE)
_IGNORED = "ignored by one of your .gitignore files"


def file_results(block: Block, output: str) -> dict[str, FileResult]:
    results: dict[str, FileResult] = {}
    for effect in block.effects or ():
        kind, target = effect.kind, effect.target
        if opens_secret(kind, target):
            if _shows_nothing(block, target, output):
                results[target] = "unseen"
        elif kind == "stage" and _IGNORED in output and base_name(target) in output.partition(_IGNORED)[2]:
            results[target] = "ignored"
        elif kind in ("stage", "commit"):
            results |= dict.fromkeys(filter(is_secret_file, _ADDED.findall(output)), "added")
    return results


def _shows_nothing(block: Block, path: str, output: str) -> bool:
    if block.kind != "shell" and block.outcome == "error":
        return True
    if block.secrets or block.output_file or block.images or block.outcome not in ("ok", "error"):
        return False
    if block.parent and block.exit_code is None:
        # The output of a call inside a script may be in the script's alone.
        return False
    name, lines = base_name(path), output[:_SHORT_CHARS].splitlines()
    failures = [line for line in lines if _FAILURE.search(line)]
    if any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", line) for line in failures):
        return True
    if len(output) <= _SHORT_CHARS and all(line in failures or _MESSAGE.fullmatch(line[:300]) for line in lines):
        return True
    if path in _ENVIRONMENT and len(output) <= _SHORT_CHARS and all(map(_is_plain_variable, lines)):
        return True
    # In `ls; cat .env 2>/dev/null`, the output is the other command's unless it has a setting.
    commands = [effect for effect in block.effects or () if effect.kind == "run"]
    is_plain = all(_PLAIN_READER.match(f"{one.target} ") and " -o" not in one.target for one in commands)
    return is_plain and len({one.start for one in commands}) > 1 and ".env" in name and "=" not in output


def _is_plain_variable(line: str) -> bool:
    found = _VARIABLE.fullmatch(line)
    return found is not None and not holds(found[1])
