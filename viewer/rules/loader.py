"""Reading rule files, with all that they include."""

import os
from collections.abc import Iterable
from pathlib import Path

from viewer.follow.files import printable
from viewer.limits import RULE_FILE_BYTES
from viewer.model.ids import digest
from viewer.rules import own_files
from viewer.rules.conditions import Conditions
from viewer.rules.definition import id_of, rule_of, with_inherited
from viewer.rules.document import Item, RuleError, parse
from viewer.rules.own_files import OwnFiles
from viewer.rules.rules import VERDICTS, Rule, RuleSet, Test, When
from viewer.rules.suggestions import nearest, suggestion

BUILT_IN = Path(__file__).with_name("builtin.yaml")
SCHEMA = Path(__file__).with_name("schema.json")
# Stands for a file's name in a draft's rules and errors.
DRAFT = "draft"
MOST_FILES = 200
MOST_RULES = 2_000
MOST_INHERITED_CHARS = 2_000_000
ROOT_KEYS = ("shield_name", "version", "default_verdict", "rules", "include", "disable", "honeypots", "patterns")
NOT_IN_LOGS = ("taint_chain", "output_rules", "rate_limits", "pii_patterns")
# How the names of lock files begin (Emacs, LibreOffice, Microsoft Office), and those of macOS's metadata files.
_NOT_RULE_FILES = (".#", ".~", "~$", "._")


def load_rules(
    path: str | os.PathLike[str] | None = None, user_folder: Path | None = None, own: OwnFiles | None = None
) -> RuleSet:
    """Load a file or a folder; with no path, the built-in rules and those in `user_folder`. Raises `RuleError`."""
    return Loader(own).load(Path(path)) if path else Loader(own).load_with_built_in(rule_files(user_folder))


def rule_files(folder: Path | None) -> list[Path]:
    """The rule files in a folder, in the order in which they are loaded. The folder need not exist."""
    files = (file for file in folder.glob("*") if not file.name.startswith(_NOT_RULE_FILES)) if folder else ()
    return sorted(
        (file for file in files if file.suffix.lower() in (".yaml", ".yml")), key=lambda file: (file.stem, file.suffix)
    )


class Loader:
    def __init__(self, own: OwnFiles | None = None) -> None:
        self._own = own or OwnFiles()
        # The rule files by the names that they were given, and the folder that was loaded.
        self._named: list[str] = []
        self._folder: Path | None = None
        # Filled in even when loading fails, so that the caller knows what to watch for a repair.
        self.paths: list[str] = []
        self._warnings: list[str] = []
        self._texts: list[str] = []
        self._rules: list[Item] = []
        self._disabled: list[Item] = []
        self._settings: dict[str, Item] = {}
        self._in_folder, self._name = False, "draft"

    def load(self, path: Path) -> RuleSet:
        self._in_folder = os.path.isdir(path)
        if not self._in_folder:
            self._name = printable(path.stem)
            self._file(path, [], None)
            return self.compile()
        self.paths.append(str(path.resolve()))
        self._folder = path
        if not (files := rule_files(path)):
            raise RuleError(f"{printable(str(path))}: the folder has no .yaml or .yml file")
        for file in files:
            self._file(file, [], None)
        self._name = printable(path.resolve().name)
        return self.compile()

    def load_with_built_in(self, files: Iterable[Path], draft: str | None = None) -> RuleSet:
        for file in (BUILT_IN, *files):
            self._file(file, [], None)
        return self.compile() if draft is None else self.draft(draft)

    def draft(self, text: str) -> RuleSet:
        """Rules typed into the page. They can include no file of the user's."""
        self._root(parse(text.encode(errors="surrogatepass"), DRAFT), None, [])
        return self.compile()

    def _warn(self, item: Item, message: str) -> None:
        # The built-in rules are not meant for PolicyShield.
        if item.file != BUILT_IN.name:
            self._warnings.append(item.note(message))

    def _file(self, path: Path, including: list[str], named_by: Item | None) -> None:
        real, shown = os.path.realpath(path), BUILT_IN.name if path == BUILT_IN else printable(str(path))
        # Only the built-in rules may have this bare name, by which they are told from the user's.
        shown = f"./{shown}" if shown == BUILT_IN.name and path != BUILT_IN else shown

        def fail(cause: str) -> RuleError:
            return RuleError(named_by.note(f"cannot include {shown}: {cause}") if named_by else f"{shown}: {cause}")

        if real in including:
            circle = " → ".join(printable(os.path.basename(file)) for file in [*including, real])
            raise fail(f"the includes form a cycle ({circle})")
        if real in self.paths:
            return
        self.paths.append(real)
        self._named += [str(path)] * (path != BUILT_IN)
        if len(self.paths) > MOST_FILES:
            raise fail(f"more than {MOST_FILES} rule files")
        try:
            if not path.is_file():
                raise fail("not a regular file" if path.exists() else "no such file")
            with path.open("rb") as file:
                data = file.read(RULE_FILE_BYTES + 1)
        except OSError as error:
            raise fail(str(error.strerror)) from None
        self._texts.append(data.hex())
        self._root(parse(data, shown), path.parent, [*including, real])

    def _root(self, root: Item, folder: Path | None, including: list[str]) -> None:
        entries = as_file(root)
        for key, item in entries.items():
            if key in NOT_IN_LOGS:
                self._warn(item, f"{key} cannot be evaluated from a log and is ignored")
            elif key not in ROOT_KEYS and (nearest(key, ROOT_KEYS) or "rules" not in entries):
                item.fail(f"unknown key {key!r}{suggestion(key, ROOT_KEYS)}")
            elif key not in ROOT_KEYS:
                self._warn(item, f"unknown key {key!r} is ignored")
        for item in entries["include"].each() if "include" in entries and entries["include"].value else []:
            self._include(item, folder, including)
        self._rules += entries["rules"].sequence("rules") if "rules" in entries else []
        self._disabled += entries["disable"].each() if "disable" in entries and entries["disable"].value else []
        if len(including) <= 1:
            first_name = {key: item for key, item in self._settings.items() if key == "shield_name"}
            self._settings |= entries | first_name

    def _include(self, item: Item, folder: Path | None, including: list[str]) -> None:
        name = item.text("include")
        if name == "builtin":
            self._file(BUILT_IN, [*including, ""], item)
        elif folder is None or "\0" in name:
            item.fail("a draft can include only `builtin`" if folder is None else "not a file name")
        else:
            if self._in_folder:
                self._warn(item, "include is followed here; PolicyShield ignores it when it loads a folder")
            self._file(folder / name, including, item)

    @property
    def has_built_in(self) -> bool:
        return os.path.realpath(BUILT_IN) in self.paths

    def compile(self) -> RuleSet:
        """Build the rules from what has been read. A loader can be sent to another process, and a rule set cannot."""
        by_id: dict[str, Item] = {}
        for item in self._rules:
            if earlier := by_id.get(id_of(item)):
                item.fail(f"the id {id_of(item)!r} is already used in {earlier.file}, line {earlier.line}")
            if len(by_id) == MOST_RULES:
                item.fail(f"more than {MOST_RULES:,} rules")
            by_id[id_of(item)] = item
        off = {item.text("disable"): item for item in self._disabled}
        for rule, item in off.items():
            if rule not in by_id:
                item.fail(f"there is no rule {rule!r} to disable{suggestion(rule, by_id)}")
        conditions, rules, inherited = Conditions(self._warn), self._honeypots(), 0
        for rule, item in by_id.items():
            if self._in_folder and (link := item.mapping("a rule").get("extends")):
                self._warn(link, "extends is followed here; PolicyShield 0.14 ignores it when it loads a folder")
            whole = with_inherited(item, by_id, self._warn)
            inherited += 0 if whole is item else len(str(whole))
            if inherited > MOST_INHERITED_CHARS:
                item.fail(f"the rules that extend others come to more than {MOST_INHERITED_CHARS:,} characters")
            rules.append(rule_of(whole, conditions, self._warn, switched_off=rule in off))
            for other in (other for other in rules[-1].unless_hit_by if other not in by_id):
                item.fail(f"unless_hit_by names no rule {other!r}{suggestion(other, by_id)}")
        own = self._own.pattern(self._named, self._folder) if self.has_built_in else ""
        for guard in (one for one in rules if own and one.id == own_files.RULE):
            guard.when = own_files.or_changes(guard.when, own)
        return RuleSet(
            name=self._settings["shield_name"].text("shield_name") if "shield_name" in self._settings else self._name,
            rules=rules,
            default=self._default(),
            warnings=list(dict.fromkeys(self._warnings)),
            paths=self.paths,
            digest=digest(*self._texts, own),
            reads_arguments=conditions.reads_arguments,
        )

    def _default(self) -> Rule | None:
        item = self._settings.get("default_verdict")
        if not item or (verdict := item.choice("default_verdict", VERDICTS)) == "allow":
            return None
        if verdict != "block":
            self._warn(item, f"a default of {verdict} raises hits here; PolicyShield treats it as allow")
        return Rule("__default__", When(), verdict, message="No rule matched.", file=item.file, line=item.line)

    def _honeypots(self) -> list[Rule]:
        item = self._settings.get("honeypots")
        if not item or not item.value:
            return []
        names = set()
        for pot in item.sequence("honeypots"):
            entries = pot.mapping("a honeypot", ("name", "tool", "alert", "severity"))
            name = entries.get("name") or entries.get("tool") or pot.fail("the honeypot has no name")
            names.add(name.text("name").lower())
        when = When([Test(f"tool: one of {sorted(names)}", lambda call: call.tool.lower() in names)])
        message = "The agent called a decoy tool that no honest task needs."
        return [Rule("__honeypot__", when, "block", "critical", message, priority=-1, file=item.file, line=item.line)]


def as_file(root: Item) -> dict[str, Item]:
    """The top-level keys. One rule or a list of rules stands for a file with only `rules`."""
    if not isinstance(root.value, list):
        entries = root.mapping("a rule file")
        if "id" not in entries or "rules" in entries:
            return entries
    return {"rules": Item(root.each(), root.file, root.line)}
