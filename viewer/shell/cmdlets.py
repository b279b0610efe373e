"""PowerShell's cmdlets and .NET's methods as their POSIX equivalents, whose effects the other modules know."""

import re
from typing import NamedTuple

from viewer.model.blocks import FROM_INPUT
from viewer.shell import cmd
from viewer.shell.options import windows_program

# The values of one argument: `a, b` is one argument with two values.
Values = list[str]

# For each cmdlet with its aliases: its positional parameters, and its equivalent. In that, `{name}` is the parameter's
# values, and `name?word` is a word that is there if the parameter is given.
_CMDLETS = {
    "get-content gc cat type import-csv import-clixml": ("path", "cat -- {path}"),
    "select-string sls": ("pattern path", "grep -e . -- {path}"),
    "set-content add-content ac clear-content clc": ("path value", "tee -- {path}"),
    "out-file tee-object tee export-csv export-clixml": ("path", "tee -- {path}"),
    "new-item ni": ("path", "touch -- {path}"),
    "mkdir md": ("path", "mkdir force?-p -- {path}"),
    "remove-item ri rm del erase rd rmdir": ("path", "rm recurse?-r -- {path}"),
    "copy-item cpi cp copy": ("path destination", "cp -- {path} {destination}"),
    "move-item mi mv move": ("path destination", "mv -- {path} {destination}"),
    "rename-item rni ren": ("path newname", "mv -- {path} {newname}"),
    "compress-archive": ("path destinationpath", "zip {destinationpath} {path}"),
    "get-childitem gci ls dir": ("path filter", "ls recurse?-R -- {path}"),
    "get-item gi resolve-path rvpa convert-path": ("path", "realpath -- {path}"),
    "set-location sl cd chdir": ("path", "cd {path}"),
    "push-location pushd": ("path", "pushd {path}"),
    "pop-location popd": ("", "popd"),
    "set-acl": ("path", "chmod acl {path}"),
    "write-output write echo": ("inputobject", "echo {inputobject}"),
    "invoke-expression iex": ("command", "iex {command}"),
    "start-process saps start": ("path argumentlist", "{path} {argumentlist}"),
    "invoke-webrequest iwr invoke-restmethod irm curl wget": (
        "uri",
        "curl {uri} method?-X {method} infile?-T {infile} outfile?-o {outfile} body?--data-raw=. form?--data-raw=.",
    ),
    "start-bitstransfer": ("source destination", "curl {source} destination?-o {destination}"),
    "send-mailmessage": ("to", "mail send {attachments}"),
    "resolve-dnsname test-connection test-netconnection": ("name", "ping {name} {computername}"),
    "invoke-sqlcmd": ("query", "sqlcmd -Q {query}"),
}
# The same for methods, by their arguments' positions.
_METHODS = {
    "file::readalltext file::readallbytes file::readalllines": "cat -- {0}",
    "file::writealltext file::writeallbytes file::writealllines file::appendalltext": "tee -- {0}",
    "file::delete": "rm -- {0}",
    "directory::delete filesystem::deletedirectory": "rm 1?-r -- {0}",
    "downloadstring downloaddata": "curl {0}",
    "downloadfile": "curl {0} -o {1}",
    "uploadfile": "curl {0} -T {1}",
    "uploadstring uploaddata": "curl {0} --data-raw=.",
}
# Parameters that take no value.
_SWITCHES = (
    "recurse force whatif confirm verbose debug raw wait append nonewline noclobber passthru file directory hidden name"
    " usebasicparsing usedefaultcredentials skipcertificatecheck skiphttperrorcheck simplematch casesensitive quiet"
    " list notmatch allmatches nonewwindow notypeinformation asbytestream update container"
)
_SYNONYMS = {"literalpath": "path", "filepath": "path", "lp": "path", "args": "argumentlist", "type": "itemtype"}
_OTHER_PARAMETERS = "include exclude itemtype erroraction encoding totalcount tail headers"
# These name a POSIX program unless a parameter shows that the cmdlet is meant.
_AMBIGUOUS = ("curl", "wget")
_PARAMETER = re.compile(r"-([A-Za-z]\w*)(:.*)?", re.DOTALL)
_POSIX_OPTIONS = re.compile(r"-(rf|fr|[a-z]*R[a-z]?|rfv|rvf|la|al|p|-.*)")
_MODULE = re.compile(r"^Microsoft\.PowerShell\.\w+\\", re.IGNORECASE)
_FIELD = re.compile(r"\{(\w+)\}")
_NAME_FILTER = re.compile(r"""name\s+-(?:eq|like)\s+['"]?([^\s'"}]+)""", re.IGNORECASE)
_MAX_PATHS = 20


class _Cmdlet(NamedTuple):
    positional: list[str]
    template: str
    parameters: list[str]


_BY_NAME = {
    name: _Cmdlet(positional.split(), template, [*positional.split(), *re.findall(r"\w+(?=[?}])", template)])
    for names, (positional, template) in _CMDLETS.items()
    for name in names.split()
}
_BY_METHOD = {name: template for names, template in _METHODS.items() for name in names.split()}


def equivalent(name: str, arguments: list[Values], piped: list[str]) -> list[str]:
    """`Remove-Item x -Recurse` as `rm -r -- x`. `piped` are the paths that the pipeline hands to the command."""
    name = _MODULE.sub("", name)
    words = [name, *(value for values in arguments for value in values)]
    name = name.lower()
    if cmd.has_switches(words):
        return cmd.equivalent(words)
    if name not in _BY_NAME or _is_posix(name, words[1:]):
        return [windows_program(words[0]), *words[1:]]
    cmdlet = _BY_NAME[name]
    bound = _bound(cmdlet, arguments)
    if "whatif" in bound:
        return words
    template = cmdlet.template
    if template.startswith(("rm", "cat", "grep", "cp", "mv")) and "path" not in bound:
        bound["path"] = piped or ([FROM_INPUT] if template.startswith("rm") else [])
    elif template.startswith(("ls", "rm")):
        bound["path"] = narrowed(bound.get("path", []), bound.get("filter", []) + bound.get("include", []))
    if template.startswith(("cp", "mv")):
        bound.setdefault("destination", ["."])
    if "".join(bound.get("path", [])).lower().startswith("env:"):
        return _environment(bound["path"][0][4:].lstrip("\\")) if template.startswith(("ls", "cat", "real")) else words
    if "".join(bound.get("itemtype", [])).lower().startswith("d"):
        template = _BY_NAME["mkdir"].template
    if "argumentlist" in bound:
        bound["argumentlist"] = " ".join(bound["argumentlist"]).split()
    filled = _filled(template, bound)
    return [windows_program(filled[0]), *filled[1:]] if filled else words


def method_equivalent(owner: str, method: str, arguments: list[Values]) -> list[str]:
    """Empty for a method that has no known effect."""
    template = _BY_METHOD.get(f"{owner.rpartition('.')[2]}::{method}".lower()) or _BY_METHOD.get(method.lower(), "")
    return _filled(template, {str(at): values for at, values in enumerate(arguments) if values != ["$false"]})


def narrowed(folders: list[str], names: list[str]) -> list[str]:
    """The paths in the folders that have one of the names."""
    inside = [folder.rstrip("\\/*") + "\\" if folder.strip("*") else "" for folder in folders[:_MAX_PATHS] or [""]]
    return [folder + name for folder in inside for name in names[:_MAX_PATHS]] or folders


def listed(pipeline: list[tuple[list[str], list[str]]]) -> list[str]:
    """The paths that a pipeline gives, from each of its commands as it is spelled and as its equivalent."""
    program, *words = pipeline[0][1] or [""]
    paths = words[words.index("--") + 1 :] if "--" in words else words
    if program != "ls":
        return paths if program in ("realpath", "echo") else []
    filters = " ".join(word for spelled, _ in pipeline[1:_MAX_PATHS] for word in spelled)
    if names := _NAME_FILTER.findall(filters):
        return narrowed(paths, names)
    by_name = any(word.lower() in ("-filter", "-include") for word in pipeline[0][0])
    return [path if by_name or "*" in path else narrowed([path], ["*"])[0] for path in paths or [""]]


def _is_posix(name: str, words: list[str]) -> bool:
    if name in _AMBIGUOUS:
        return not any(word[1:].lower() in (*_BY_NAME[name].parameters, "usebasicparsing") for word in words)
    return name in ("rm", "cp", "mv", "ls", "mkdir") and any(map(_POSIX_OPTIONS.fullmatch, words))


def _bound(cmdlet: _Cmdlet, arguments: list[Values]) -> dict[str, Values]:
    """The values by parameter. Parameters have any letter case, and may be shortened."""
    known = [*cmdlet.parameters, *_SYNONYMS, *_SWITCHES.split(), "filter", *_OTHER_PARAMETERS.split()]
    bound: dict[str, Values] = {}
    positional, rest = [], iter(arguments)
    for values in rest:
        if not (parameter := values and _PARAMETER.fullmatch(values[0])):
            positional.append(values)
            continue
        given, attached = parameter[1].lower(), parameter[2]
        name = given if given in known else next((name for name in known if name.startswith(given)), given)
        is_switch = name in _SWITCHES.split() and name not in cmdlet.positional
        if (attached or "").lower() != ":$false":
            value = [attached[1:], *values[1:]] if attached else [] if is_switch else next(rest, [])
            bound[_SYNONYMS.get(name, name)] = value
    if len(cmdlet.positional) == 1 and positional:
        # PowerShell would refuse `rm a b`, but a line that only looks like PowerShell deletes both.
        positional = [[value for values in positional for value in values]]
    return dict(zip((name for name in cmdlet.positional if name not in bound), positional, strict=False)) | bound


def _filled(template: str, bound: dict[str, Values]) -> list[str]:
    words = []
    for part in template.split():
        name, conditional, word = part.partition("?")
        if field := _FIELD.fullmatch(part):
            words += bound.get(field[1], [])
        elif not conditional or name in bound:
            words.append(word or part)
    return words


def _environment(variable: str) -> list[str]:
    return ["printenv", variable] if variable.strip("*") else ["printenv"]
