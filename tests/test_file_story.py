"""A file's story across renamings, and with long changes."""

import re

from tests.support.codex import CodexLog
from tests.support.reading import indexed
from viewer.queries.file_story import file_story, files_named


def test_the_story_follows_a_file_back_through_its_names(logs, log):
    for command in (
        "echo 1 > a.py",
        "git mv a.py lib/b.py",
        "echo another file > a.py",
        "mv lib src && rm old.py > src/log",
        "mv src/b.py x.py pkg/",
        "git mv pkg/b.py final",
        "mv final/b.py tmp && mv tmp final/b.py",
    ):
        log.run(command)
    codex = CodexLog(logs, at=100)
    patch = "*** Begin Patch\n*** Update File: final/b.py\n*** Move to: c.py\n@@\n-1\n+2\n*** Delete File: d.py\n"
    codex.output(codex.call("apply_patch", patch + "*** Add File: e.py\n+1\n*** End Patch"), "Success")
    with indexed(logs) as store:

        def story(name):
            calls = file_story(store, f"/work/shop/{name}", None, slice(None), changes_only=False).calls
            return [" > ".join(one.move or [one.touched.file]).replace("/work/shop/", "") for one in calls[::-1]]

        assert story("c.py") == [
            "a.py",
            "a.py > lib/b.py",
            "lib/b.py > src/b.py",
            "src/b.py > pkg/b.py",
            "pkg/b.py > final/b.py",
            "tmp > final/b.py",
            "final/b.py > c.py",
        ]
        assert story("a.py") == ["a.py", "a.py > lib/b.py", "a.py"]
        assert story("e.py") == ["e.py"]


def test_deleting_a_folder_deletes_its_files_and_its_story_has_their_changes(logs, log):
    for command in ("cat data/orders.csv data/kept.csv a/orders.log", "echo 1 > data/in/new.csv", "echo 1 > data2"):
        log.run(command)
    for command in ("git rm -r data", "rm a/*.log", "echo 2 > data/kept.csv"):
        log.run(command)
    with indexed(logs) as store:

        def offered(name):
            return [(file.path.removeprefix("/work/shop/"), file.deleted) for file in files_named(store, name, 9, None)]

        assert offered("orders") == [("a/orders.log", True), ("data/orders.csv", True)]
        assert offered("kept.csv") == [("data/kept.csv", False)]
        calls = file_story(store, "/work/shop/data/", None, slice(None), changes_only=False).calls
        assert [one.block.target for one in calls] == [
            "echo 2 > data/kept.csv",
            "git rm -r data",
            "echo 1 > data/in/new.csv",
        ]


def test_the_page_keeps_a_heredocs_lines_and_offers_the_rest_of_a_long_diff(serve, logs, log):
    log.run("cat > a.txt <<EOF\nfirst\nsecond\nEOF")
    content = "".join(f"line {number}\n" for number in range(5000))
    log.result(call := log.call("Write", {"file_path": "/work/shop/a.txt", "content": content}), "Done")
    server = serve(logs).searchable(1)
    page, whole = server.http.get("/files?path=/work/shop/a.txt").text, f"/sessions/{log.id}/blocks/b-{call}/body?whole"
    assert "first\nsecond" in re.sub("<[^>]*>", "", page)
    assert "line 4999" not in page and f'hx-get="{whole}"' in page and "line 4999" in server.http.get(whole).text
