"""What common programs do to the files that they are given."""

import posixpath
import re
from collections.abc import Iterator

from viewer.shell.options import split

Found = Iterator[tuple[str, str]]

# Programs that read their operands, with their options that take a value.
_READERS = {
    **dict.fromkeys(("cat", "tac", "less", "more", "bat", "nl", "strings", "rev", "paste", "diff", "cmp"), ""),
    **dict.fromkeys(("zcat", "gzip", "bzip2", "xz", "uniq", "column", "hexdump", "od"), ""),
    **dict.fromkeys(("head", "tail"), "-n -c --lines --bytes"),
    **dict.fromkeys(("base64", "base32"), "-w"),
    "xxd": "-l -s -c -g",
    "cut": "-d -f -c -b",
    "sort": "-k -t -o",
    "gpg": "-r -o --recipient --output --passphrase",
}
# The same, but the first operand is a pattern or a program unless an option gave one.
_FILTERS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "ag"), "-e -f -A -B -C -m --include --exclude --exclude-dir --regexp"),
    "rg": "-e -f -A -B -C -m -g -t -T -r --glob --type --regexp --max-count",
    "sed": "-e -f --expression",
    **dict.fromkeys(("awk", "gawk"), "-F -v -f"),
    **dict.fromkeys(("jq", "yq"), "-f"),
}
_COPIERS = ("cp", "mv", "install", "ln")
# Formatters, each with the options that make it write, if it needs any.
_FORMATTERS = {
    **dict.fromkeys(("gofmt", "goimports", "gofumpt", "shfmt", "prettier"), "-w --write"),
    **{"clang-format": "-i", "black": "", "isort": "", "rustfmt": ""},
}
_ERASERS = ("wipefs", "mkfs", "mke2fs", "mkswap", "blkdiscard", "dropdb", "lvremove", "vgremove")
_SYSTEM_FOLDER = re.compile(r"/\*?|(~|\$HOME|/(etc|usr|var|home|bin|lib))(/\*?)?")
_EVERYTHING = re.compile(r"(^|[/\\])(\*+|\*?\.\*)$")
_FOLDER = re.compile(r"(^|[/\\])(|\.\.?|~|\$HOME|\.(claude|codex|gemini|qwen|copilot|cursor))$")
# `cp -r` may copy into an existing folder, so only a name like these is taken for a new one.
_COPY_NAME = re.compile(r"[._-](bak|backup|copy|orig|old|te?mp)$")
_DEVICE = re.compile(r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk)")


def file_effects(program: str, words: list[str]) -> Found:
    if program in _READERS:
        yield from (("read", path) for path in split(words, _READERS[program]).operands)
    elif program in _FILTERS:
        yield from _filter(program, words)
    elif program in _COPIERS:
        yield from _copy(program, words)
    elif program in ("rm", "rmdir", "unlink", "shred", "rimraf"):
        arguments = split(words, "-n" if program == "shred" else "")
        yield from (("delete", path) for path in arguments.operands)
        destructive = program in ("shred", "rimraf") or (program == "rm" and arguments.has("-r -R --recursive"))
        for path in arguments.operands:
            if destructive or (program == "rm" and _EVERYTHING.search(path)):
                yield "destroy", path
    elif program in ("tee", "touch", "truncate", "sponge"):
        yield from (("write", path) for path in split(words, "-s -d -t -r").operands)
    elif program in _FORMATTERS:
        arguments = split(words, "-r --config --line-length --edition --style")
        if not arguments.has("--check --diff") and (not _FORMATTERS[program] or arguments.has(_FORMATTERS[program])):
            yield from (("write", path) for path in arguments.operands)
    elif program in ("chmod", "chown", "chattr"):
        yield from _permissions(words)
    elif program.partition(".")[0] in _ERASERS:
        yield "destroy", " ".join([program, *words])
    elif program in _SPECIAL:
        yield from _SPECIAL[program](words)


def joined(folder: str, path: str) -> str:
    """Joins with the separator that the folder or the path has."""
    if "\\" in folder or ("\\" in path and "/" not in folder and folder):
        return folder.rstrip("\\/") + "\\" + path
    return posixpath.join(folder, path)


def written(path: str) -> Found:
    if _DEVICE.match(path):
        yield "destroy", path
    elif not path.startswith("/dev/"):
        yield "write", path


def _filter(program: str, words: list[str]) -> Found:
    arguments = split(words, _FILTERS[program])
    operands = [word for word in arguments.operands if word]
    given = arguments.has("-e -f --regexp --expression") and program not in ("jq", "yq")
    paths = operands if given else operands[1:]
    edits = program in ("sed", "yq") and arguments.has("-i --in-place --inplace")
    yield from (("write" if edits else "read", path) for path in paths)
    yield from (("read", glob) for glob in arguments.values("--include -g --glob") if not glob.startswith("!"))


def _copy(program: str, words: list[str]) -> Found:
    arguments = split(words, "-t -m -o -g")
    *sources, target = [*arguments.operands, *arguments.values("-t")] or [""]
    if program == "cp" and arguments.has("-r -R -a --recursive") and _COPY_NAME.search(target):
        yield "create", target
    for source in sources:
        yield "read", source
        if program == "mv":
            yield "delete", source
    yield from copied(sources, f"{target.rstrip('/')}/" if arguments.has("-t") else target)


def copied(sources: list[str], target: str) -> Found:
    """A file that is copied into a folder keeps its name."""
    into_folder = len(sources) > 1 or _FOLDER.search(target)
    for source in sources:
        yield from written(joined(target, re.split(r"[/\\:]", source)[-1]) if into_folder else target)


def _permissions(words: list[str]) -> Found:
    # A mode such as -x looks like an option.
    arguments = split([f"a{word}" if re.fullmatch("-[rwxi]+", word) else word for word in words])
    for path in arguments.operands[1:]:
        yield "permit", path
        if arguments.has("-R --recursive") and _SYSTEM_FOLDER.fullmatch(path):
            yield "destroy", path


def _tar(words: list[str]) -> Found:
    # Its first word holds options even with no dash.
    arguments = split(
        [f"-{word}" if index == 0 and word[:1] != "-" else word for index, word in enumerate(words)], _TAR
    )
    packs = arguments.has("-c -r -u --create")
    yield from (("write" if packs else "read", path) for path in arguments.values("-f --file"))
    if packs:
        folder = "".join(f"{path}/" for path in arguments.values("-C")[-1:])
        yield from (("read", folder + path) for path in arguments.operands)


def _zip(words: list[str]) -> Found:
    operands = split(words[: words.index("-x")] if "-x" in words else words, "-P").operands
    yield from (("read" if index else "write", path) for index, path in enumerate(operands))


def _dd(words: list[str]) -> Found:
    for name, _, path in (word.partition("=") for word in words):
        if name == "if":
            yield "read", path
        elif name == "of":
            yield from written(path)


def _openssl(words: list[str]) -> Found:
    arguments = split(words, "-in -out -connect")
    for option, effect in (("-in", "read"), ("-out", "write"), ("-connect", "network")):
        yield from ((effect, value) for value in arguments.values(option))


def _perl(words: list[str]) -> Found:
    arguments = split(words, "-e -E")
    if arguments.has("-e -E") and arguments.has("-p -n"):
        yield from (("write" if arguments.has("-i") else "read", path) for path in arguments.operands)


def _mkdir(words: list[str]) -> Found:
    yield from (("create", path) for path in split(words, "-m --mode").operands)


def _venv(words: list[str]) -> Found:
    yield from (("create", path) for path in split(words, "-p --python --prompt").operands)


def _robocopy(words: list[str]) -> Found:
    switches = {word.lower().lstrip("/") for word in words if re.fullmatch(r"//?\w+(:.*)?", word)}
    folders = [word for word in words if word.lower().lstrip("/") not in switches][:2]
    if len(folders) == 2 and "l" not in switches:
        yield from zip(("read", "write"), folders, strict=True)
        yield from [("delete", folders[0])] if switches & {"mov", "move"} else []
        yield from [("destroy", folders[1])] if switches & {"mir", "purge"} else []


_TAR = "-f -C --file --exclude"
_SPECIAL = {
    "tar": _tar,
    "zip": _zip,
    "dd": _dd,
    "openssl": _openssl,
    "perl": _perl,
    "mkdir": _mkdir,
    "venv": _venv,
    "virtualenv": _venv,
    "robocopy": _robocopy,
}
