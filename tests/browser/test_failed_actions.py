"""Every action answers, also when the viewer is away or has a new token."""

import time

from playwright.sync_api import expect

AWAY = "The viewer cannot be reached."


def test_each_action_says_why_it_failed(serve, logs, log, context):
    log.prompt("Begin")
    for number in range(60):
        log.say(f"Step {number}")
    log.run("report", "row\n" * 3000)
    server, page = serve(logs, "--token", "first-token"), context.new_page()
    server.http.headers["Authorization"] = "Bearer first-token"
    server.session(log.id, block_count=62)
    page.goto(f"{server.url}/sessions/{log.id}?token=first-token")
    expect(page.locator("#connection")).to_have_text("Live")
    assert all(cookie["expires"] > time.time() + 30 * 86400 for cookie in context.cookies())

    page.get_by_label("Tool", exact=True).fill("no such tool")
    expect(page.locator("[data-pane=tools]").get_by_text("None of these calls matches")).to_be_visible()
    page.locator(".call > summary").click()
    expect(page.get_by_role("button", name="Show all")).to_be_attached()

    server.kill()
    toast = page.locator("#toast")
    for button, outcome in (("Show all", "Not loaded"), ("Keep", "Not kept")):
        page.get_by_role("button", name=button).first.click()
        expect(toast).to_have_text(f"{outcome}. {AWAY}")
    page.keyboard.press("k")
    for key, outcome in (("c", "Not copied"), ("b", "Could not go to the first prompt")):
        page.keyboard.press(key)
        expect(toast).to_have_text(f"{outcome}. {AWAY}")
    page.keyboard.press("x")
    page.get_by_role("button", name="Download").click()
    expect(toast).to_have_text(f"Not exported. {AWAY}")
    page.locator("#earlier").click()
    expect(toast).to_have_text(f"The blocks were not loaded. {AWAY}")

    server.arguments[server.arguments.index("first-token")] = "second-token"
    server.start()
    expect(page.locator("#connection")).to_contain_text("has a new token: open the address that it printed")
    page.get_by_role("button", name="Keep").first.click()
    expect(toast).to_contain_text("Not kept. The viewer has a new token")
    context.request.get(server.landing)
    expect(page.locator("[data-block]")).to_have_count(62)
