"""Commands that destroy data other than local files: databases, cloud resources, containers' volumes and disks."""

import re
from functools import cache

from viewer.shell.files import Found

# For each group of programs, a pattern for the arguments that destroy. It may match from the start of any argument,
# and must end at the end of one.
_DESTROYS = {
    # Frameworks and migration tools.
    "prisma": r"migrate reset|db push .*--(force-reset|accept-data-loss)",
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
    "npm pnpm yarn bun make just task mise composer": (
        r"([\w-]+:)?((db|database|prisma|migrate|supabase)[:_-](reset|drop|wipe|nuke|fresh)|(reset|drop|wipe|nuke)[:_-]?db)"
        r"|db:push .*--(force\S*|accept-data-loss)"
    ),
    # Database servers.
    "redis-cli valkey-cli": r"(?i:flushall|flushdb)",
    "mysqladmin": r"drop",
    "pg_restore": r"--clean|-c",
    "mongorestore": r"--drop",
    "kafka-topics kafka-topics.sh": r"--delete",
    # Infrastructure.
    "terraform tofu terragrunt pulumi cdk cdktf": r"(?<!plan )destroy|apply .*-destroy",
    "kubectl oc eksctl kind k3d minikube gcloud az doctl hcloud linode-cli neonctl pscale sam": r"delete",
    "helm": r"uninstall|delete",
    "docker podman": r"(system|volume) (prune|rm|remove)|compose .*down .*(-v|--volumes)",
    "docker-compose podman-compose": r"down .*(-v|--volumes)",
    "aws": r"s3 (rb|rm .*--recursive|sync .*--delete)|(delete|terminate)-\S+",
    "gsutil gcloud": r"rm .*(-[rR]|--recursive)|rb|rsync .*(-d|--delete-unmatched-destination-objects)",
    "rclone": r"purge|delete",
    "gh glab": r"(repo|release) delete",
    "heroku": r"pg:reset|(apps|addons):destroy",
    "fly flyctl turso vagrant zfs zpool qm pct": r"destroy",
    "railway": r"^((volume|environment|service|project) )?delete",
    "vercel serverless sls sst": r"^(project )?(remove|rm)",
    "netlify firebase": r"\w+:delete|database:remove",
    "wrangler": r"^((d1|r2 bucket|kv namespace|pages project) )?delete",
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
    "aws": r"s3 rm",
    "rclone": r"sync",
    "vercel": r"env (rm|remove)",
}
_SQL_CLIENTS = {
    *("psql", "pgcli", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd", "sqlplus", "cqlsh", "cockroach", "snowsql"),
    *("mongosh", "mongo", "clickhouse-client", "clickhouse", "bq", "cypher-shell", "usql"),
    *("turso", "wrangler", "supabase", "prisma", "heroku", "wp", "manage.py", "artisan", "rails"),
}
_TABLE = r"""[\w."`\[\]]++"""
# Statements that remove a table or change all of its rows. `END` stands for what may end a statement.
_SQL_LOSS = (
    r"(?i:\b(drop\s++(table|database|schema|keyspace|column|owned)\b|truncate\s++[\w\"`]"
    rf"|delete\s++from\s++{_TABLE}\s*+(where\s++(1 ?= ?1|true)\s*+)?(END)"
    rf"|update\s++{_TABLE}\s++set\s(?![^;]{{0,2000}}\bwhere\b)|match ?\(\w+\)\s*+detach delete))"
)
# Calls of database libraries that empty a table or a database.
_ORM_LOSS = (
    r"\.(dropDatabase|drop_database|drop_all|flushall|flushdb)\(|\.deleteMany\((\{\s*\})?\)|\bdb\.\w+\.drop\(\)"
    r"|\.objects\.all\(\)\.delete\(|\b[A-Z]\w+\.(delete|destroy)_all\b|::truncate\(|\.sync\(\{\s*force:\s*true"
)
_SCRIPTS = ("php", "python", "node", "symfony")
_TEST_ENVIRONMENT = re.compile(r"\b(RAILS|RACK|MIX)_ENV=test\b")
_REHEARSAL = re.compile(r"--help|--dry-?run(=(client|server|true))?|--pretend|-WhatIf")
_LOOPBACK = re.compile(r"\b(localhost|127\.0\.0\.1)\b")
_KNOWN = {name for names in (*_DESTROYS, *_DISCARDS) for name in names.split()} | _SQL_CLIENTS


def destruction_effects(program: str, words: list[str], line: str, stdin: str, environment: list[str]) -> Found:
    if program in _SCRIPTS and words and _name(words[0]) in _KNOWN:
        program, words = words[0], words[1:]
    if (program := _name(program)) not in _KNOWN:
        return
    arguments = " ".join(words)[: len(line)]
    is_sql = program in _SQL_CLIENTS and ":memory:" not in words
    if _matches(program, "destroy", arguments) or (is_sql and any(map(_query_loss().search, [*words, stdin]))):
        kind = "destroy"
    elif _matches(program, "discard", arguments) and not _LOOPBACK.search(arguments):
        kind = "discard"
    else:
        return
    if not any(map(_REHEARSAL.fullmatch, words)) and not any(map(_TEST_ENVIRONMENT.match, [*environment, *words])):
        yield kind, line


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
