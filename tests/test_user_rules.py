"""The user's rules folder, and saving drafts there."""

import json

import platformdirs
import pytest

from tests.support.server import until
from viewer.cli.main import main
from viewer.hits.reload import LoadedRules
from viewer.rules.document import RuleError
from viewer.rules.loader import load_rules
from viewer.rules.saving import AlreadySaved, save_draft

READS = "id: reads\nthen: warn\nwhen: {kind: read}\n"


@pytest.fixture
def folder():
    (path := platformdirs.user_config_path("session-viewer") / "rules").mkdir(parents=True)
    return path


def own_ids(rules):
    return [rule.id for rule in rules.rules if rule.file != "builtin.yaml"]


@pytest.mark.parametrize("text", [READS, "- {id: reads, then: warn}", "rules: [{id: reads, then: warn}]"])
def test_whatever_the_editor_takes_is_a_rule_file(rule_file, text):
    assert own_ids(load_rules(rule_file(text))) == ["reads"]


def test_check_runs_them_beside_the_built_in_rules_unless_others_are_given(folder, log, rule_file, capsys):
    def found(*flags):
        assert main(["check", str(log.path), "--json", *flags]) == 0
        return [hit["rule"] for hit in json.loads(capsys.readouterr().out)["hits"]]

    log.read("notes.txt")
    log.run("git push --force")
    (folder / "mine.yaml").write_text(READS)
    assert found() == ["reads", "forced-push"]
    (folder / "off.yml").write_text("include: [builtin]\ndisable: [forced-push]")
    assert found() == ["reads"]
    assert found("--rules", str(rule_file("rules: []"))) == []


def test_changes_to_the_files_that_were_given_are_tampering(log, home, serve, tmp_path):
    (rules := home / "policy").mkdir()
    (rules / "main.yaml").write_text("include: [builtin, ../shared.yaml]")
    (home / "shared.yaml").write_text("rules: []")
    (config := home / "my viewer.toml").touch()
    flagged = [
        f"echo >> '{config}'",
        "echo > ~/policy/new.yml",
        "rm -r $HOME/policy",
        f"cd {home} && sed -i s/a/b/ shared.yaml",
        f"rm -r {tmp_path}/state/indexes",
        "chmod 777 ~/../state",
    ]
    blocks = [log.run(command) for command in flagged]
    for command in ["cat ~/shared.yaml", "echo > ~/policy/README.md", "rm ~/../state/a.csv", "rm shared.yaml"]:
        log.run(command)
    last = log.run("git push --force")
    server = serve(log.path, "--rules", rules, "--config", config)
    until(lambda: f"b-{last}" in [hit["block"] for hit in server.get("/api/hits")["hits"]])
    hits = server.get("/api/hits", rule="viewer-tampered")["hits"]
    assert {hit["block"] for hit in hits} == {f"b-{one}" for one in blocks}


def test_files_that_editors_leave_are_not_rule_files(folder):
    (folder / "mine.yaml").write_text(READS)
    (folder / ".#mine.yaml").symlink_to("user@host.1234")
    for name in (".mine.yaml.swp", "mine.yaml~", "#mine.yaml#", "._mine.yaml", "~$mine.yaml"):
        (folder / name).write_bytes(b"\0\xff")
    assert own_ids(load_rules(folder)) == own_ids(load_rules(None, folder)) == ["reads"]


def test_a_file_that_is_broken_at_the_start_costs_only_its_own_rules(folder, caplog):
    (folder / "a.yaml").write_text("id: broken\nthen: blok")
    (folder / "b.yaml").write_text(READS)
    loaded = LoadedRules(None, folder, 100)
    assert (own_ids(loaded.rules), loaded.left_out) == (["reads"], [])
    assert "a.yaml, line 2" in loaded.error
    assert loaded.error in caplog.text
    (folder / "a.yaml").write_text("id: mended\nthen: block")
    loaded.reload()
    assert (own_ids(loaded.rules), loaded.error) == (["mended", "reads"], None)


def test_saving_replaces_nothing_unasked_and_writes_nothing_that_would_not_load(tmp_path):
    folder = tmp_path / "new/rules"
    path = save_draft(READS.replace("\n", "\r\n"), folder, replace=False)
    assert (path, path.read_bytes()) == (folder / "reads.yaml", READS.encode())
    changed = READS.replace("warn", "block")
    with pytest.raises(AlreadySaved):
        save_draft(changed, folder, replace=False)
    for clash in ("id: forced-push\nthen: warn", "- {id: other, then: warn}\n- {id: reads, then: warn}", "id: ["):
        with pytest.raises(RuleError, match="draft, line"):
            save_draft(clash, folder, replace=True)
    assert (list(folder.iterdir()), path.read_text()) == ([path], READS)
    assert save_draft(changed, folder, replace=True).read_text() == changed
    assert save_draft("id: ../../Up\nthen: warn", folder, replace=False) == folder / "up.yaml"


def test_the_pages_and_the_terminal_say_what_is_off_and_what_is_broken(serve, logs, log, folder, rule_file):
    log.read("notes.txt")
    (folder / "mine.yaml").write_text(READS)
    given = rule_file("rules: []")
    server = serve(logs, "--rules", given).searchable(1)
    assert server.get("/api/rules")["built_in"] is False
    for said in (server.errors.read_text(), *(server.http.get(page).text for page in ("/", "/rules"))):
        assert "The built-in rules are off" in said
        assert f"The rules in {folder} are off" in said
    saved = server.http.post("/rules/save", data={"draft": "id: x\nthen: warn"}, headers=server.secret)
    assert "Nothing was saved" in saved.text
    given.write_text("id: x\nthen: blok")
    until(lambda: "line 2: unknown verdict" in server.errors.read_text())
    assert "line 2: unknown verdict" in server.http.get("/").text
