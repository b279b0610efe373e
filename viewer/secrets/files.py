"""Which files hold secrets, by their names."""

import re
from functools import lru_cache

_SECRET_FILE = r"""(?xi) (^|[/\\]) (
      [\w*.-]* \.env (rc | \*)? | \.env \. (?! .*(example|sample|template|dist|defaults|schema) ) [\w*.-]+ | \.dev\.vars
    | \.ssh ( [/\\] (?! known_hosts | config$ | authorized_keys | .*\.pub$ ) .* )? | id_(rsa|dsa|ecdsa|ed25519)
    | \.(aws|gnupg|azure|kube) [/\\]? | \.(gnupg|azure) [/\\] .* | \.kube[/\\]config | \.docker[/\\]config\.json
    | \.(netrc|pgpass|pypirc|git-credentials|vault-token|htpasswd|my\.cnf) | gh[/\\]hosts\.yml
    | (~|\$HOME|home/[^/]+|Users/[^/]+|root) / \.npmrc | \.\w+ [/\\] (auth|oauth_creds)\.json
    | \.? (secrets?|credentials|creds) ( (\.\w+)? \.(json|ya?ml|toml|ini|txt) )?
    | [\w-]* (service[-_]?account|_credentials|client_secret) [\w.-]* \.json
    | [^/\\]* \.(pem|key|p12|pfx|jks|keystore|tfstate|tfvars)
    | etc/g?shadow | proc/\w+/environ | run/secrets/.*
) $"""
# Every name that matches contains one of these, and looking for them is many times faster.
_PARTS = re.compile(
    r"\.(?:env|dev|ssh|aws|gnupg|azure|kube|netrc|p[gyef1]|vault|htp|my|npmrc|key|jks|tf)|id_|secret|cred"
    r"|\.json|hosts|shadow|environ"
)
_SAMPLE = re.compile(
    r"(?i)(^|[/\\._-])(tests?|specs?|__tests__|testdata|fixtures?|examples?|samples?|template|mocks?)([/\\._-]|$)"
)
_OFTEN_COMMITTED = re.compile(r"(?i)cert|chain|public|^ca[._-]|sealed|sops|\.enc\.|^\.envrc$|\.tfvars$")
_SETTINGS = re.compile(
    r"(?i)(\.(ya?ml|json|toml|ini|cfg|conf|config|cnf|properties|xml|txt|log)|rc|profile|(^|[/\\])[^./\\]*"
    r"|(settings|config|secrets?)(\.local)?\.\w+)$"
)


@lru_cache(maxsize=4096)
def is_secret_file(path: str) -> bool:
    return len(path) <= 1_000 and bool(_PARTS.search(path.lower()) and re.search(_SECRET_FILE, path))


def opens_secret(kind: str, target: str) -> bool:
    """Whether an effect reads a secret file or asks for credentials."""
    return kind == "credentials" or (kind == "read" and is_secret_file(target))


def is_sample(path: str) -> bool:
    """Whether the file is a test or an example, whose secrets are likely to be made up."""
    return bool(_SAMPLE.search("/".join(re.split(r"[/\\]", path)[-2:])))


def is_settings(path: str) -> bool:
    """Whether the file is configuration or data, and not source code or a document."""
    return bool(_SETTINGS.search(path[-200:])) and "compose" not in path


def is_kept_out_of_git(path: str) -> bool:
    """Whether it is a secret file of a kind that projects do not commit on purpose."""
    return is_secret_file(path) and not is_sample(path) and not _OFTEN_COMMITTED.search(base_name(path))


def base_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]
