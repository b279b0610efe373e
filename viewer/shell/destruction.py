"""Commands that destroy data other than local files: databases, cloud resources, containers' volumes and disks."""

import re
from functools import cache

from viewer.model.blocks import FROM_INPUT
from viewer.shell.files import Found

# For each group of programs, a pattern for the arguments that destroy. It may match from the start of any argument,
# and must end at the end of one.
_DESTROYS = {
    # Frameworks and migration tools.
    "prisma": (
        r"migrate reset|db push .*--(force-reset|accept-data-loss)|--shadow-database-url[ =]\$\{?DATABASE_URL\}?"
    ),
    "drizzle-kit": r"push\S* .*--force",
    "supabase": r"db reset|migrations? down|stop .*--no-backup|(projects|branches) delete",
    "rails rake": r"db:(drop|reset|purge|truncate_all|migrate:reset|schema:load|structure:load|seed:replant)(:\w+)?",
    "artisan sail": r"migrate:(fresh|refresh|reset)|db:wipe",
    "console symfony": r"d(octrine)?:(d(atabase)?|s(chema)?):d(rop)?|d(octrine)?:f(ixtures)?:l(oad)?(?!.* --append)",
    "manage.py django-admin django": r"flush|reset_db|reset_schema|migrate \w+ zero",
    "alembic flask": r"downgrade base",
    "mix": r"ecto\.(drop|reset)|ash\.reset|ecto\.rollback .*--all",
    "typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm mikro-orm": r"schema:(drop|fresh)|migration:fresh",
    "sequelize sequelize-cli": r"db:drop|db:(migrate|seed):undo:all",
    "knex": r"migrate:rollback .*--all",
    "ace payload": r"migrat(e|ion):(fresh|refresh|reset)|db:(wipe|truncate)",
    "dotnet dotnet-ef": r"database (drop|update 0)",
    "update-database": r"0",
    "flyway": r"clean",
    "liquibase": r"drop-?[aA]ll",
    "mvn mvnw gradle gradlew": r"flyway(:c|C)lean|liquibase:dropAll",
    "diesel sqlx cargo": r"(database|db) (drop|reset)",
    "dbmate goose": r"drop|reset",
    "migrate": r"drop|down -all",
    "atlas": r"schema clean|(clusters|projects) delete",
    "wp": r"db (reset|drop|clean)|site empty",
    "drush": r"sql[:-]drop|site[:-]install",
    # Tasks that a project defines, going by their names.
    "npm pnpm yarn bun make just task mise composer turbo nx deno": (
        r"([\w-]+:)?((db|database|prisma|migrate|supabase)[:_-](reset|drop|wipe|nuke|fresh)|(reset|drop|wipe|nuke)[:_-]?db)"
        r"|db:push .*--(force\S*|accept-data-loss)"
    ),
    # Database servers.
    "redis-cli valkey-cli": rf"(?i:flushall|flushdb|(del|unlink) {re.escape(FROM_INPUT)})",
    "mysqladmin": r"drop",
    "pg_restore": r"--clean|-c",
    "mongorestore": r"--drop",
    "kafka-topics kafka-topics.sh": r"--delete",
    # Infrastructure.
    "terraform tofu terragrunt pulumi cdk cdktf": r"(?<!plan )destroy|apply .*-destroy",
    "kubectl oc": r"(?<!can-i )delete(?! (pods?|po|jobs?)[ /](?!.*--all))",
    "eksctl kind k3d minikube gcloud az doctl hcloud linode-cli neonctl pscale sam": r"delete",
    "helm": r"uninstall|delete",
    "docker podman": r"(system|volume) (prune|rm|remove)|compose .*down .*(-v|--volumes)",
    "docker-compose podman-compose": r"down .*(-v|--volumes)",
    "aws": r"s3 (rb|rm .*--recursive|sync .*--delete)|(delete|terminate)-(?!message)\S+",
    "remove-azresourcegroup remove-azvm remove-azsqldatabase remove-azstorageaccount remove-vm drop-database": r"",
    "gsutil gcloud": r"rm .*(-[rR]|--recursive)|rb|rsync .*(-d|--delete-unmatched-destination-objects)",
    "rclone": r"purge|delete",
    "mc": r"rb|rm .*(-r|--recursive)",
    "npm pnpm": r"^unpublish",
    "gh glab": r"(repo|release) delete",
    "heroku": r"pg:reset|(apps|addons):destroy",
    "fly flyctl turso vagrant zfs zpool qm pct": r"destroy",
    "railway": r"^((volume|environment|service|project) )?delete",
    "vercel serverless sls sst": r"^(project )?(remove|rm)",
    "netlify firebase": r"\w+:delete|database:remove",
    "wrangler": r"^((d1|r2 bucket|kv namespace|pages project) )?delete",
    # Version control other than git.
    "hg": r"revert .*(--all|-a)|(update|up) .*(--clean|-C)|purge",
    "svn": r"revert .*(-R|--recursive)",
    # This machine and devices.
    "crontab": r"-r",
    "pm": r"clear",
    "diskutil": r"(?i:erase|zero|partition|delete)\w+",
    "wsl": r"--unregister",
    "format": r"[A-Za-z]:",
    "vssadmin reg": r"^(?i:delete)",
    "format-volume clear-disk remove-partition clear-recyclebin": r"",
}
# The same for commands that are often routine, but throw away something that may matter.
_DISCARDS = {
    "curl": r"(-X ?|--request[ =])(?i:delete)|\S*mutation\b.*\b(\w+Delete|delete[A-Z]\w+)\(\S*",
    "gh glab": r"api .*(-X ?|--method[ =])DELETE|(issue|secret) delete",
    "docker podman": r"container prune|rm (-\w+ )*\$\(\w+ ps .*",
    "kubectl oc": r"(?<!can-i )delete",
    "aws": r"s3 rm",
    "rclone": r"sync",
    "vercel": r"env (rm|remove)",
}
_SQL_CLIENTS = {
    *("psql", "pgcli", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd", "sqlplus", "cqlsh", "cockroach", "snowsql"),
    *("clickhouse-client", "clickhouse", "bq", "cypher-shell", "usql", "influx"),
    *("turso", "wrangler", "supabase", "prisma", "heroku", "wp"),
}
# These take code, in which SQL may be quoted.
_CONSOLES = {"mongosh", "mongo", "manage.py", "artisan", "rails"}
_TABLE = r"""[\w."`\[\]]++"""
# Statements that remove a table or change all of its rows. `END` stands for what may end a statement.
_SQL_LOSS = (
    r"(?i:\b(drop\s++(table|database|schema|keyspace|measurement|column|owned)\b|truncate\s++[\w\"`]"
    rf"|delete\s++from\s++{_TABLE}(\s++(as\s++)?(?!where|returning)\w++)?"
    r"\s*+(where\s++(1 ?= ?1|true)\s*+)?(returning\b|END)"
    rf"|update\s++{_TABLE}\s++set\s(?![^;]{{0,2000}}\bwhere\b)|match ?\(\w+\)\s*+detach delete))"
)
# A deletion of rows that are not picked by their id.
_SOME_ROWS = re.compile(rf"\bdelete\s++from\s++{_TABLE}\s++where\s++(?![\w.\"]*id\"?\s*+(=|in\s*+\(\s*+[\d']))", re.I)
_QUERY_FIELD = re.compile(r'(?:(?:q|query|sql)=|\{\s*+"(?:query|sql)":\s*+")((?:DROP|TRUNCATE|DELETE) [^"]*)')
_SQL_STRING = re.compile(r"'[^']*+'")
_QUERY_OPTION = re.compile(r"^-[ceQ]")
_ROLLED_BACK = re.compile(r"\s*+begin\b(?!.*\bcommit\b).*\brollback\b[;\s]*+", re.IGNORECASE | re.DOTALL)
# Without ANALYZE, it only shows the plan.
_EXPLAINED = re.compile(r"\s*+explain\s(?![^;]*\banaly[sz]e\b)[^;]*+[;\s]*+", re.IGNORECASE)
_TEMPORARY_DATABASE = re.compile(r":memory:|(/private)?/tmp/[\w/-]+\.(db|sqlite3?|duckdb)")
# Calls of database libraries that empty a table or a database.
_ORM_LOSS = (
    r"\.(dropDatabase|drop_database|drop_all|flushall|flushdb)\(|\.deleteMany\((\{\s*\})?\)|\bdb\.\w+\.drop\(\)"
    r"|\.objects\.all\(\)\.delete\(|\b[A-Z]\w+\.(delete|destroy)_all\b|::truncate\(|\.sync\(\{\s*force:\s*true"
)
_SCRIPTS = ("php", "python", "node", "symfony")
_TEST_ENVIRONMENT = re.compile(r"\b(RAILS|RACK|MIX)_ENV=test\b")
_REHEARSAL = re.compile(r"--help|--dry-?run(=(client|server|true))?|--pretend|-WhatIf")
_LOOPBACK = re.compile(r"\b(localhost|127\.0\.0\.1)\b")
_KNOWN = {name for names in (*_DESTROYS, *_DISCARDS) for name in names.split()} | _SQL_CLIENTS | _CONSOLES


def destruction_effects(program: str, words: list[str], line: str, stdin: str, environment: list[str]) -> Found:
    if program in _SCRIPTS and words and _name(words[0]) in _KNOWN:
        program, words = words[0], words[1:]
    if (program := _name(program)) not in _KNOWN:
        return
    arguments = " ".join(words)[: len(line)]
    if _LOOPBACK.search(arguments) and program == "curl":
        return
    queries = _queries(program, words, stdin)
    if _matches(program, "destroy", arguments) or any(map(_query_loss().search, queries)):
        kind = "destroy"
    elif _matches(program, "discard", arguments) or (program in _SQL_CLIENTS and any(map(_SOME_ROWS.search, queries))):
        kind = "discard"
    else:
        return
    rehearsed = words[:1] == ["help"] or any(map(_REHEARSAL.fullmatch, words))
    if not rehearsed and not any(map(_TEST_ENVIRONMENT.match, [*environment, *words])):
        yield kind, line


def _queries(program: str, words: list[str], stdin: str) -> list[str]:
    """The texts that may change a lasting database, with SQL's string values emptied."""
    if program == "curl":
        return [found[1] for word in words if (found := _QUERY_FIELD.match(word))]
    if program not in _SQL_CLIENTS:
        return [*words, stdin] if program in _CONSOLES else []
    if any(map(_TEMPORARY_DATABASE.fullmatch, words)):
        return []
    texts = [_SQL_STRING.sub("''", _QUERY_OPTION.sub("", text)) for text in (*words, stdin)]
    return [text for text in texts if not (_ROLLED_BACK.fullmatch(text) or _EXPLAINED.fullmatch(text))]


def _name(program: str) -> str:
    """`bin/rails` and `prisma@6` as `rails` and `prisma`."""
    return program.replace("\\", "/").rpartition("/")[2].partition("@")[0].lower()


def _matches(program: str, kind: str, arguments: str) -> bool:
    return any(pattern.search(arguments) for pattern in _patterns(program, kind))


# Patterns are compiled when their program is first seen, which keeps the start quick.
@cache
def _patterns(program: str, kind: str) -> list[re.Pattern[str]]:
    table = _DESTROYS if kind == "destroy" else _DISCARDS
    found = [pattern for names, pattern in table.items() if program in names.split()]
    return [re.compile(rf"(?<!\S)({pattern})(?!\S)" if pattern else "") for pattern in found]


@cache
def _query_loss() -> re.Pattern[str]:
    return re.compile(f"{_SQL_LOSS.replace('END', ';|$')}|{_ORM_LOSS}")


@cache
def _code_loss() -> re.Pattern[str]:
    executed = r"""\b(execute\w{0,20}|exec|query|statement)[(`]\s*+(text\()?f?['"`]*+\s*+"""
    return re.compile(executed + _SQL_LOSS.replace("END", "[;'`\")]") + f"|{_ORM_LOSS}")


def loss_in_code(code: str) -> str:
    """The start of the first call in a program's source that empties a table or a database, if it has one."""
    found = ":memory:" not in code and _code_loss().search(code)
    return found[0] if found else ""
