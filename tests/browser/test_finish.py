"""Every page is accessible, fits a phone and keeps the console clear."""

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.support.logs import eventful
from viewer.api import add_to_scratchpad

OPEN_FOLDS = "document.querySelectorAll('details:not(.raw)').forEach((fold) => (fold.open = true))"
# Each look with the rules that it is checked by. The others find the same in any theme and at any width.
LOOKS = [
    ("dark", 1400, {"runOnly": ["color-contrast", "link-in-text-block"]}),
    ("light", 390, {"runOnly": ["scrollable-region-focusable", "link-in-text-block"]}),
    ("light", 1400, {}),
]
FAULTS = """async ([part, options]) => {
  const lean = { resultTypes: ["violations"], selectors: false, preload: false };
  const { violations } = await axe.run(part, { ...lean, ...options });
  const faults = violations.flatMap(({ id, nodes }) => nodes.slice(0, 3).map(({ html }) => [id, html.slice(0, 150)]));
  return document.documentElement.scrollWidth > innerWidth ? [...faults, "too wide"] : faults;
}"""


def test_every_page(serve, logs, tmp_path, agent, context):
    varied = eventful(logs)
    log = agent.log(logs)
    log.envelope["cwd"] = str(tmp_path)
    log.prompt("Ship it")
    log.say("## Plan\n\n```python\ndef ship():  # now\n    return 'done', 1\n```\n\n[Docs](https://a.example)")
    log.call("TodoWrite", {"todos": [{"content": "Ship", "status": "in_progress"}]})
    log.result(log.call("Edit", {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 2"}))
    log.run("cat .env", "DB_PASSWORD=plain-words-here")
    failed = log.run("curl https://a.example", "\x1b[31mred\x1b[32m green\x1b[33m yellow\x1b[0m", error=True)
    log.raw(b"not json\n")
    log.call("Bash", {"command": "make release"})
    agent.says("waiting", waitingFor="permission prompt")
    for number in range(12):
        add_to_scratchpad(f"Note {number} " + "word " * 40, tmp_path / ".scratchpad")
    server = serve(logs, "--budget", 1000).searchable(3)
    server.session(varied.id)
    server.session(log.id, status="waiting")
    page, errors, faults = context.new_page(), [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.add_init_script(AXE_SCRIPT)

    def check(name, part="html"):
        page.wait_for_function("() => !document.querySelector('.htmx-request:not(#stream)')")
        for scheme, width, options in LOOKS:
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            faults.extend((name, scheme, width, fault) for fault in page.evaluate(FAULTS, [part, options]))

    own = f"/sessions/{log.id}"
    digging = ("/search?q=a.py", "/history", f"/files?path={tmp_path}/a.py", f"{own}/summary", f"{own}?at=b-{failed}")
    for path in ("/", f"/sessions/{varied.id}", "/rules", f"{own}/scratchpad", f"{own}/raw", *digging, own):
        page.goto(server.url + path)
        page.evaluate(OPEN_FOLDS)
        check(path)
    for key, shown in (("Control+k", "#switcher:has(#choices)"), ("?", "#help"), ("x", "#export"), ("/", "#find")):
        page.keyboard.press(key)
        expect(page.locator(shown)).to_be_visible()
        check(key, shown)
        page.keyboard.press("Escape")
    page.get_by_role("button", name="Settings and help").click()
    check("menu", "#menu")
    assert errors == []
    page.goto(f"{server.url}/sessions/none")
    check("error")
    assert faults == []
