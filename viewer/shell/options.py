"""Splitting a program's words into options and operands, and removing wrappers such as `sudo` and `env`."""

import re
from typing import NamedTuple

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_VERSIONED = re.compile(r"^(python|pip|ruby|php|perl|pytest)[\d.]+$")

# Each wrapper, with its options that take a value and the number of its own operands.
_WRAPPERS = {
    "sudo": ("-u -g -h -p -C -D --user --group", 0),
    "doas": ("-u", 0),
    "env": ("-u -C --unset --chdir", 0),
    "nice": ("-n", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "flock": ("-w", 1),
    "watch": ("-n", 0),
    "xargs": ("-I -n -P -d -a -L -s -E", 0),
    "npx": ("-p --package", 0),
    "uvx": ("--from --with --python", 0),
    "uv run": ("--with --python -p --project --directory --group --extra --env-file", 0),
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "setsid", "time", "busybox", "bunx", "torsocks"), ("", 0)),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "hatch run", "bundle exec", "pnpm exec"), ("", 0)),
    **dict.fromkeys(("npm exec", "pnpm dlx", "yarn dlx", "yarn exec", "bun x", "cross-env", "winpty"), ("", 0)),
    # These run a command with a project's or a service's variables.
    **dict.fromkeys(("dotenv", "env-cmd", "dotenvx run"), ("-e -f -v --env-file", 0)),
    **dict.fromkeys(("railway run", "doppler run", "infisical run"), ("-s -e -p -c --service --environment --env", 0)),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), ("-n -p --name --prefix --cwd", 0)),
    "op run": ("--env-file", 0),
    "sshpass": ("-p -f", 0),
}
# Package managers run these by name, as in `pnpm prisma`.
_PACKAGE_MANAGERS = ("pnpm", "yarn", "bun")
_PACKAGE_PROGRAMS = {
    *("prisma", "drizzle-kit", "supabase", "typeorm", "mikro-orm", "sequelize", "sequelize-cli", "knex", "payload"),
    *("wrangler", "cdk", "sst", "rimraf", "dotenv"),
}
_WINDOWS_SUFFIX = re.compile(r"\.(exe|com)$|(?<=^npm|^npx)\.cmd$|(?<=^pnpm|^yarn)\.cmd$", re.IGNORECASE)


class Arguments(NamedTuple):
    options: list[tuple[str, str]]
    operands: list[str]

    def has(self, names: str) -> bool:
        return bool(self.options and self.values(names))

    def values(self, names: str) -> list[str]:
        return [value for name, value in self.options if name in names.split()]


def split(words: list[str], valued: str = "", *, stop_at_operand: bool = False) -> Arguments:
    """`valued` lists the options that take a value. Bundles such as `-rf` and `-d@file` are taken apart."""
    takes_value, found, rest = valued.split(), Arguments([], []), iter(words)
    for word in rest:
        if word == "--":
            found.operands.extend(rest)
        elif word.startswith("--") or word in takes_value:
            name, given, value = word.partition("=")
            found.options.append((name, value if given or name not in takes_value else next(rest, "")))
        elif word.startswith("-") and word != "-":
            for index, letter in enumerate(word[1:], 2):
                if f"-{letter}" in takes_value:
                    found.options.append((f"-{letter}", word[index:] or next(rest, "")))
                    break
                found.options.append((f"-{letter}", ""))
        else:
            found.operands.extend([word, *rest] if stop_at_operand else [word])
    return found


def unwrapped(words: list[str]) -> list[str]:
    """`sudo -u x env A=1 /usr/bin/curl …` as `curl …`. A script keeps its path."""
    for _ in range(20):
        if not words:
            break
        words = [program_name(words[0]), *words[1:]]
        if words[0] == "python" and words[1:2] == ["-m"] and words[2:]:
            words = words[2:]
            continue
        if words[0] in _PACKAGE_MANAGERS and (named := _PACKAGE_PROGRAMS.intersection(words[1:5])):
            at = min(map(words.index, named))
            if not {"add", "remove", "install", "update", "why", "info"}.intersection(words[1:at]):
                words = words[at:]
        name = " ".join(words[:2]) if " ".join(words[:2]) in _WRAPPERS else words[0]
        if name not in _WRAPPERS or (name == "command" and words[1:2] in (["-v"], ["-V"])):
            break
        valued, own_operands = _WRAPPERS[name]
        inner = split(words[len(name.split()) :], valued, stop_at_operand=True).operands[own_operands:]
        start = next((index for index, word in enumerate(inner) if not _ASSIGNMENT.match(word)), None)
        if start is None:
            break
        words = inner[start:]
    return words


def windows_program(word: str) -> str:
    """`C:\\Git\\bin\\Git.exe` as `git`. A script, or a program in the project, keeps its path."""
    folder, _, name = word.replace("/", "\\").rpartition("\\")
    installed = not folder or re.search(r"(?i)(^|\\)(\.?bin|cmd|scripts|system32|v1\.0|program files.*)$", folder)
    if folder.endswith(".bin"):
        return name.lower().removesuffix(".cmd").removesuffix(".ps1")
    if installed and (not folder or _WINDOWS_SUFFIX.search(name)) and not name.lower().endswith((".ps1", ".bat")):
        return _WINDOWS_SUFFIX.sub("", name).lower()
    return word if folder else f".\\{word}"


def program_name(word: str) -> str:
    if word.isalpha():
        return word
    if "\\" in word:
        return windows_program(word)
    folder, _, name = word.rpartition("/")
    installed = not folder or folder.rpartition("/")[2] in ("bin", "sbin", ".bin")
    return _VERSIONED.sub(r"\1", name.removesuffix(".exe")) if installed and not word.startswith("./bin") else word
