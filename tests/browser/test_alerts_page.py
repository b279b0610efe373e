"""The test button, and the notice of a failing address."""

from playwright.sync_api import expect

from tests.support.webhook import TOKEN


def test_the_button_sends_a_test_and_the_page_shows_the_result(serve, logs, context, webhook):
    failing, working = webhook(404), webhook()
    server = serve(logs, "--notify", failing.url, "--notify", working.url)
    page = context.new_page()
    page.goto(server.url)
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("#alerts li")).to_contain_text(["the test failed", "test sent"])
    notice = page.locator("[data-alerts=failing]")
    expect(notice).to_contain_text(f"JSON at {failing.host} (address 1)")
    expect(notice).to_contain_text("error 404")
    assert TOKEN not in page.content()
    assert [posted["title"] for posted in working.accepted] == ["Test from Session Viewer"]
    failing.status = 200
    notice.get_by_role("button", name="Test again").click()
    expect(notice).to_have_count(0)
