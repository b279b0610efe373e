"""Every page and the actions on them, under a path prefix that nginx's plain `proxy_pass` takes off."""

from contextlib import closing

from playwright.sync_api import expect

from tests.browser.test_layout import IS_SETTLED, OPEN_FOLDS, PAGES, write_busy_session
from tests.support.hooks import HookedAgent, verdict
from tests.support.nginx import Nginx, needs_nginx

ADDRESSES = """() => [...document.querySelectorAll("[href], [src], [action]")]
  .map((one) => new URL(one.getAttribute("href") ?? one.src ?? one.action, location).href)
  .filter((address) => address.includes("127.0.0.1"))"""


@needs_nginx
def test_no_page_or_action_leaves_the_prefix(serve, logs, tmp_path, agent, context):
    log, names = write_busy_session(agent, logs, tmp_path)
    with closing(Nginx(tmp_path / "nginx")) as nginx:
        base = f"http://127.0.0.1:{nginx.port}/team/viewer"
        server = serve(logs, "--public-url", base, "--token", "open-sesame")
        nginx.start(f"location /team/viewer/ {{ proxy_pass http://127.0.0.1:{server.port}/; }}")
        server.http.headers["Authorization"] = "Bearer open-sesame"
        server.searchable(2).session(log.id, status="waiting")
        page, outside = context.new_page(), []
        context.on("request", lambda sent: sent.url.startswith(f"{base}/") or outside.append(sent.url))
        live = page.locator("[data-connection=live]")

        def check():
            expect(live).to_be_visible()
            page.evaluate(OPEN_FOLDS)
            page.wait_for_function(IS_SETTLED)
            outside.extend(one for one in [page.url, *page.evaluate(ADDRESSES)] if not one.startswith(f"{base}/"))

        page.goto(server.printed)
        expect(page).to_have_url(f"{base}/")
        expect(page).to_have_title("(1) Session Viewer")
        for path in [*PAGES, "{session}"]:
            page.goto(base + path.format(**names))
            check()

        page.get_by_role("button", name="Keep", exact=True).click()
        server.session(log.id, kept="copy")
        page.get_by_role("button", name="Dismiss").first.click()
        expect(page.locator("#toast")).to_contain_text("dismissed")
        assert server.get("/api/hits", dismissed="yes")["total"]
        asked = HookedAgent("claude", tmp_path / "state", log.id).prompt("make deploy")
        page.get_by_role("button", name="Allow").first.click()
        assert verdict(asked.reply())[0] == "allow"
        page.keyboard.press("x")
        with page.expect_download():
            page.locator("#export").get_by_role("button", name="Download").click()

        # While the viewer is away, nginx answers the stream with an error of its own.
        server.kill()
        expect(page.locator("[data-connection=offline]")).to_be_visible()
        log.say("Said meanwhile")
        server.start()
        expect(page.get_by_text("Said meanwhile").first).to_be_attached()
        page.reload()
        check()
        for key, reached in [("j", "block="), ("t", "at="), (",", "at="), ("g", f"{base}/")]:
            before = page.url
            page.keyboard.press(key)
            page.wait_for_url(lambda url, before=before, reached=reached: url != before and reached in url)
            check()
        page.keyboard.press("Control+k")
        page.locator("#switcher #choices a").first.click()
        check()
        assert (outside, nginx.strays()) == ([], [])
