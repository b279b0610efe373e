"""Secrets that their own format gives away, or their place in an address, a header or a command line.

Each format has a trigger: a quicker pattern, in the syntax of Rust's regex, that matches every line which holds one.
"""

import re
from typing import NamedTuple


class Format(NamedTuple):
    name: str
    trigger: str
    # The secret is the group that matched. A group `name` overrides the format's name.
    pattern: str
    # Whether the value has a vendor's format, and is not known only by its place.
    formatted: bool = False


_VENDORS = {
    "Anthropic key": ("sk-ant-",),
    "API key": ("sk-", "gsk_", "xai-", "pplx-", "r8_", "tvly-"),
    "Stripe key": ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"),
    "GitHub token": ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
    "GitLab token": ("glpat-", "glrt-", "gldt-", "glptt-"),
    "Slack token": ("xoxa-", "xoxb-", "xoxc-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"),
    "Google key": ("AIza", "ya29.", "GOCSPX-"),
    "npm token": ("npm_",),
    "PyPI token": ("pypi-",),
    "Hugging Face token": ("hf_",),
    "SendGrid key": ("SG.",),
    "DigitalOcean token": ("dop_v1_", "doo_v1_"),
    "Shopify token": ("shpat_", "shpss_", "shpca_"),
    "Docker token": ("dckr_pat_",),
    "Vault token": ("hvs.", "hvb."),
    "Supabase key": ("sbp_", "sb_secret_"),
    "Sentry token": ("sntrys_", "sntryu_"),
    "Grafana token": ("glsa_", "glc_"),
    "Linear key": ("lin_api_",),
    "Notion token": ("ntn_",),
    "Atlassian token": ("ATATT",),
    "Doppler token": ("dp.st.", "dp.pt."),
    "Postman key": ("PMAK-",),
    "Tailscale key": ("tskey-",),
    "Square token": ("sq0atp-", "sq0csp-"),
    "age key": ("AGE-SECRET-KEY-",),
}
VENDOR_OF = {prefix: vendor for vendor, prefixes in _VENDORS.items() for prefix in prefixes}
_PREFIX = "|".join(map(re.escape, VENDOR_OF))

# For each program, the option that takes a password.
_PASSWORD_OPTIONS = {
    "mysql|mysqldump|mysqladmin|mariadb": "-p",
    "sshpass|mongo|mongosh|mongodump|mongorestore|login": "-p ?",
    "redis-cli|valkey-cli": "-a ",
    "sqlcmd|bcp|zip|unzip|mosquitto_pub|mosquitto_sub": "-P ?",
    "ldapsearch|ldapadd|ldapmodify": "-w ",
}
# The same for passwords that are known by what stands before them in a command, a settings file or a call.
_PASSWORD_PLACES = {
    "htpasswd -": r"htpasswd -[a-zA-Z]{0,4}b[a-zA-Z]{0,4} (?:-\w{1,4} ){0,3}[^\s-]\S{0,200} [\w.@-]{1,64} ",
    "net user ": r"net user [\w.@-]{1,64} (?!/)",
    " pass:": r"-pass(?:in|out|word)? pass:",
    "ConvertTo-SecureString ": r"ConvertTo-SecureString (?:-String )?(?=[\"'].{1,200} -AsPlainText)",
    "add-authtoken ": r"add-authtoken ",
    "smbclient ": r"smbclient .{0,200}?-U ?[\w./-]{1,64}%",
    "wifi connect ": r"wifi connect .{1,99}? password ",
    "rabbitmqctl ": r"rabbitmqctl (?:add_user|change_password) \S{1,64} ",
    r"getConnection\(": r'getConnection\([^(),]{1,200}, ?[^(),]{1,99}, ?(?=")',
    r"NetworkCredential\(": r'NetworkCredential\([^(),]{1,99}, ?(?=")',
    'type="password"': r'type="password"[^<>]{0,200}? value=(?=")',
    r"\.(?:fill|type)\(.*[pP]assword": r"""\.(?:fill|type)\(["'][^(),]{0,60}[pP]assword[^(),]{1,20}, ?(?=["'])""",
    "(?:requirepass|masterauth|bindpw) ": r"(?:requirepass|masterauth|bindpw) (?=\S{1,200}$)",
    "psk=": r"\bpsk=(?=\"|[0-9a-f]{64})",
    "auth=[(H]": r"""auth=(?:HTTP\w{1,9}Auth)?\([^(),]{1,99}, ?(?=["'])""",
    r"\.login\(": r"""\.login\([^(),]{1,99}, ?(?=["'][^"']{0,99}\d)""",
}
# One word of a command line, in or out of quotes.
_WORD = r"""(?:"((?:[^"\\]|\\.){1,500})"|'([^']{1,500})'|([^\s"'`;|&)-][^\s"'`;|]{0,500}))"""
_STRING = r"""(?:"([^"]{1,500})"|'([^']{1,500})')"""
_SAME_COMMAND = r"[^|;&]{0,200}?"

FORMATS = (
    Format(
        "",
        rf"\b(?:{_PREFIX})[\w.-]{{8}}",
        rf"(?<![\w-])((?:{_PREFIX})(?=[\w.-]{{0,128}}(?:[A-Z]|\d[a-z\d]|[a-z\d]{{20}}))[\w.-]{{15,}}[\w-])",
        True,
    ),
    Format("AWS key id", "A[KS]IA[0-9A-Z]{4}", r"(?<![A-Za-z0-9+/])(A[KS]IA[0-9A-Z]{16})", True),
    Format("JSON web token", r"\beyJ[\w-]{8}", r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]+)?)", True),
    Format("Telegram token", r"\d:AA", r"(?<!\d)\d{8,10}:(AA[\w-]{30,})", True),
    Format(
        "webhook address",
        r"hooks\.(?:slack|zapier)\.com|/api/webhooks/|/IncomingWebhook/",
        r"(?:hooks\.slack\.com/\w{1,20}(?:/[A-Z0-9]{1,20}){1,3}|hooks\.zapier\.com/hooks/catch/\d{1,20}"
        r"|/api/webhooks/\d{1,30}|/IncomingWebhook)/([\w-]{6,})",
        True,
    ),
    Format("password in an address", r"://[^\s/:]*:[^\s/]+@", r"""://[^\s/:"']{0,64}:([^\s/"<]{3,200})@[\w\[$<{]"""),
    Format("token in an address", r"://\w+@", r"://((?=[a-zA-Z]{0,200}\d)[a-zA-Z0-9]{24,200})@"),
    Format(
        "signature in an address",
        r"[?&](?:sig|X-(?:Amz|Goog)-Signature)=",
        r"[?&](?:sig|X-(?:Amz|Goog)-Signature)=([\w%+/=-]{16,})",
    ),
    Format(
        "Authorization header",
        r"Bearer +\S{8}|(?i:authorization)\W+\w+ +\S{8}",
        r"""(?:\bBearer|(?i:authorization["']?[:=] ?["']?(?:basic|bearer|token|bot|apikey))) {1,9}"""
        r"((?=[\w.~+/-]{1,200}[0-9A-Z_-])[\w.~+/=|:-]{11,}[\w=])",
    ),
    Format(
        "session cookie",
        r"(?i:cookie): ",
        r"(?i:cookie: [^\n]{0,200}?(?:session|sid|auth)[\w.-]{0,30})=([\w%.+/=-]{16,})",
    ),
    Format(
        "password of a user",
        r" (?:-[a-zA-Z]*[ua]|--(?:proxy-)?user|--auth)[ =]?\S*:",
        rf"\b(?:curl|https?|xh) (?:{_SAME_COMMAND} )?(?:-[a-zA-Z]{{0,5}}[ua] ?|--(?:(?:proxy-)?user|auth)[ =])"
        r"""(?:"[^\s:"]{0,64}:([^"]{1,500})"|'[^\s:']{0,64}:([^']{1,500})'"""
        r"""|[\w.@$+-]{0,64}:([^\s"'`/][^\s"'`]{0,500}))""",
    ),
    *(
        Format(
            "password on a command line",
            rf"\b(?:{programs}) (?:.* )?{option}\S",
            rf"\b(?:{programs}) (?:{_SAME_COMMAND} )??{option}{_WORD}",
        )
        for programs, option in _PASSWORD_OPTIONS.items()
    ),
    *(Format("password", trigger, f"{before}{_WORD}") for trigger, before in _PASSWORD_PLACES.items()),
    Format(
        "password of a user", "chpasswd", r"""\becho ["']?[\w.-]{1,64}:([^\s"']{1,200})["']? ?\| ?(?:sudo )?chpasswd"""
    ),
    Format("database password", r"@(?:tcp|unix)\(", r"\w:([^\s:\"'`]{3,200})@(?:tcp|unix)\("),
    Format(
        "database password",
        r"\b(?:sqlplus|expdp|impdp) ",
        r"\b(?:sqlplus|expdp|impdp) (?:-\w )?\w{1,64}/([^\s@]{3,200})",
    ),
    Format(
        "password on a command line",
        r"--password-stdin|--with-token|sudo -S",
        rf"\becho (?:-n )?{_WORD} ?\| ?(?:sudo -S|{_SAME_COMMAND}--(?:password-stdin|with-token))",
    ),
    Format(
        "database password", r"(?i:identified by|password) '", r"(?i:identified by|(?<=\s)password) '([^']{1,500})'"
    ),
    Format(
        "password",
        r"login \S+ +password |^ *password \S+$",
        r"(?:\blogin \S{1,99} +password |^ +password (?=\S*+$)(?=\S*\d))(\S+)",
    ),
    Format("database password", r":5432:", r"(?<!\S)[\w.*-]{1,99}:5432:[\w*-]{1,64}:[\w*-]{1,64}:(\S+)$"),
    Format(
        "password",
        r"(?i:password|passphrase|(?:api|access|secret) (?:key|token))(?: \S+){0,3} (?i:is|to):? \S*[0-9!@#$%]",
        r"(?i:\b(?:password|passphrase|(?:api|access|secret) (?:key|token))(?: \S{1,40}){0,3}? (?:is|to))"
        r":? [`\"'*]{0,2}"
        r"(?=[^\s(]{0,99}[A-Za-z])(?=\S{0,99}(?:\d|[!@#$%]\w))([^\s`\"'*]{5,200}[^\s`\"'*.,;:)])",
    ),
)

# A name and its value with no `=` or `:` between them. `names.holds` decides on the name.
NAMED = (
    rf"(?<![\w-])--?(?P<name>[a-z][a-z_-]{{2,40}}+|[A-Z][a-zA-Z]{{2,40}}+) {_WORD}",
    rf"\b(?:set|setx|ENV|setenv) (?:-\w{{1,9}} )?(?P<name>[\w./:-]{{3,99}}+) (?:--body |-b )?{_WORD}",
    r"<(?P<name>[\w.:-]{3,60}+)>([^<>]{1,500})</",
    r"""<\w{1,40} (?:name|key)="(?P<name>[\w.:-]{3,60}+)">([^<>]{1,500})</""",
    r"""(?:define|setdefault|getenv|environ\.get|[sS]etenv|setProperty|\benv|ENV\.fetch)\( ?"""
    rf"""["'](?P<name>[\w.]{{3,60}})["'], {{0,20}}{_STRING}""",
    rf"#define (?P<name>\w{{3,60}}+) {_STRING}",
    rf"\benv\.(?P<name>\w{{3,60}}+) (?:\|\||\?\?) {_STRING}",
    rf"\.(?:set|with)(?P<name>[A-Z]\w{{2,60}}+)\({_STRING}\)",
    rf"\b(?P<name>(?:store|key)Password) (?![\w.]{{1,99}}[(\[]){_WORD}",
)
# The same, where the value may be on the next line.
NAMED_ABOVE = (
    r'variable "(?P<name>[\w-]{3,60}+)" \{[^{}]{0,300}?\bdefault {1,20}= "([^"\n]{1,500})"',
    r"""(?i:name|key)"?[:=] ?["']?(?P<name>[\w.-]{3,60}+)["']?,?\s{1,40}(?:\d{1,6}[\t→] {0,40})?"?(?i:value)"?[:=] ?"""
    r"""(?:"([^"\n]{1,500})"|'([^'\n]{1,500})'|([^\s"']{1,500}))""",
    r"(?<![\w.-])(?P<name>[\w.-]{3,60}+): [|>][+-]?\r?\n\s{1,40}(?:\d{1,6}[\t→] {0,40})?([^\s]{1,4000})(?=\r?$)",
)
