"""Programs that reach other machines."""

import re

from viewer.shell.files import Found, copied
from viewer.shell.options import split

_LOOPBACK = re.compile(
    r"(\w+://)?([^/@]*@)?(localhost|[\w.-]+\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[?::1\]?)(:[\w${}]*)?([/?#]|$)|:\d",
    re.IGNORECASE,
)
_REMOTE_PATH = re.compile(r"[\w.@\[\]-]{2,}:")
_CURL_DATA = "-d --data --data-binary --data-ascii --data-urlencode --data-raw --json -F --form"
_CURL_VALUED = (
    f"{_CURL_DATA} -T --upload-file -o --output -H --header -X --request -u --user -A --user-agent -e --referer"
    " -b --cookie -c --cookie-jar -m --max-time --connect-timeout -w --write-out -x --proxy --retry --url -K --config"
    " --cacert --cert --key -D --dump-header --resolve --proto --retry-delay -r --range"
)
_WGET_VALUED = (
    "-O --output-document -o -P -t -T -U --header --post-file --body-file --post-data --body-data --method --timeout"
)
_SSH_VALUED = "-i -p -P -o -l -F -J -L -R -D -e --exclude --include"
_SOCKETS = ("nc", "ncat", "netcat", "telnet", "ssh", "sftp", "ftp", "lftp", "mosh", "websocat", "grpcurl")
_LOOKUPS = ("dig", "nslookup", "host", "ping", "whois", "traceroute")
_SERVICES = (
    *("gh", "glab", "aws", "gcloud", "gsutil", "az", "rclone", "s3cmd", "kubectl", "socat", "ngrok", "cloudflared"),
    *("mail", "mailx", "mutt", "sendmail", "swaks", "twine", "croc", "wormhole"),
)
# The subcommands of services' clients that reach no server.
_LOCAL = {
    "aws": "configure",
    "gcloud": "config",
    "az": "config configure",
    "kubectl": "config kustomize",
    "rclone": "config listremotes",
    "gh": "config alias",
    "glab": "config alias",
}
_TOP_FOLDER = re.compile(r"(^|:)(/|~/?|\$HOME/?|\./?|/(home|Users)/[^/]+/?)$|:$")
_INSTALLS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("install", "i", "ci", "add", "update", "view", "info")),
    **dict.fromkeys(("pip", "pipx", "gem", "cargo", "brew", "conda", "bundle"), ("install", "download", "add")),
    **dict.fromkeys(("apt", "apt-get", "dnf", "yum", "apk"), ("install", "update", "upgrade", "add")),
    **dict.fromkeys(("uv", "poetry"), ("add", "sync", "install", "lock")),
    "go": ("get", "install"),
    "docker": ("pull",),
}


def network_effects(program: str, words: list[str]) -> Found:
    if program == "curl":
        yield from _curl(words)
    elif program in ("wget", "aria2c"):
        yield from _wget(words)
    elif program in ("http", "https", "xh"):
        operands = [word for word in split(words).operands if not word.isupper()]
        yield from connection_effects(operands[:1], "fetch")
        yield from (("read", word.partition("@")[2]) for word in operands[1:] if "@" in word)
    elif program in ("scp", "rsync"):
        arguments = split(words, _SSH_VALUED)
        yield from _transfer(arguments.operands)
        if any(name.startswith("--del") for name, _ in arguments.options) and not arguments.has("-n --dry-run"):
            # Mirroring is how sites are deployed, so only mirroring onto a root or a home folder counts as destroying.
            yield from (
                ("destroy" if _TOP_FOLDER.search(path) else "discard", path) for path in arguments.operands[-1:]
            )
    elif program in _SOCKETS:
        yield from connection_effects(split(words, f"{_SSH_VALUED} -w -q").operands[:1])
    elif program in _LOOKUPS:
        yield from connection_effects([word for word in split(words, "-c -W -t").operands if word[:1] not in "+@"][:1])
    elif program in _SERVICES and words and not _is_local(program, words):
        yield from _service(program, words)
    elif words[:1] in (["publish"], ["push"]) and program in _INSTALLS:
        yield from connection_effects([f"{program} {words[0]}"], "upload")
    elif words[:1] and words[0] in _INSTALLS.get(program, ()):
        yield "network", f"registry:{program}"


def connection_effects(addresses: list[str], *also: str) -> Found:
    """The effects of contacting addresses: `loopback` for this machine, else `network` and the kinds in `also`."""
    for address in addresses:
        kinds = ("loopback",) if _LOOPBACK.match(address) else ("network", *also)
        yield from ((kind, address) for kind in kinds)


def _curl(words: list[str]) -> Found:
    arguments = split(words, _CURL_VALUED)
    urls = arguments.operands + arguments.values("--url")
    sends = arguments.has(f"{_CURL_DATA} -T --upload-file")
    for name, value in arguments.options:
        sent = re.match(r"([\w.\[\]-]*=[@<]|[\w-]*@)([^;]+)" if name in ("-F", "--form") else r"([\w-]*@)(.+)", value)
        if sent and (name in ("-H", "--header") or (name in _CURL_DATA.split() and name != "--data-raw")):
            yield "read", sent[2]
    yield from (("read", path) for path in arguments.values("-T --upload-file"))
    yield from (("read", url.removeprefix("file://")) for url in urls if url.startswith("file://"))
    urls = [url for url in urls if not url.startswith("file://")]
    yield from connection_effects(
        urls or (["curl"] if arguments.has("-K --config") else []), "upload" if sends else "fetch"
    )
    saved = arguments.values("-o --output") or (_file_names(urls) if arguments.has("-O --remote-name") else [])
    yield from (("write", path) for path in saved if not path.startswith("/dev/"))


def _wget(words: list[str]) -> Found:
    arguments = split(words, _WGET_VALUED)
    sends = arguments.has("--post-file --body-file --post-data --body-data")
    yield from (("read", path) for path in arguments.values("--post-file --body-file"))
    yield from connection_effects(arguments.operands, "upload" if sends else "fetch")
    saved = arguments.values("-O --output-document") or ([] if sends else _file_names(arguments.operands))
    yield from (("write", path) for path in saved if not path.startswith("/dev/"))


def _file_names(urls: list[str]) -> list[str]:
    return [url.partition("?")[0].rpartition("/")[2] for url in urls]


def _transfer(operands: list[str]) -> Found:
    for index, path in enumerate(operands, 1):
        if _REMOTE_PATH.match(path):
            yield from connection_effects([path], "upload" if index == len(operands) else "fetch")
        else:
            yield from copied(operands[:-1], path) if index == len(operands) else [("read", path)]


def _is_local(program: str, words: list[str]) -> bool:
    action = "".join(split(words, "--profile --region --kubeconfig --context", stop_at_operand=True).operands[:1])
    local = ("version", "help", "completion", *_LOCAL.get(program, "").split())
    return action in local or words[0] == "--version" or "--help" in words


def _service(program: str, words: list[str]) -> Found:
    yield "network", " ".join([program, *words[:2]])
    operands = split(words, "-d --desc -R --repo -s -a -A").operands
    for index, word in enumerate(operands):
        if word in ("cp", "copy", "sync", "put", "upload", "send") or (index, *operands[:2]) == (1, "gist", "create"):
            yield from (("read", path) for path in operands[index + 1 :] if not _REMOTE_PATH.match(path))
            break
