"""From the Usage page down to a turn."""

from playwright.sync_api import expect

from tests.support.spending import spend


def test_a_day_leads_to_its_turn_and_the_cost_is_live(serve, logs, log, context):
    # At 16:00 UTC on 2 March, it is 3 March in the browser's zone.
    log.prompt("Price the menu", at=4 * 3600)
    spend(log, written=80_000)
    log.prompt("After lunch", at=5 * 3600)
    spend(log, written=80_000)
    server, page = serve(logs).searchable(1), context.new_page()
    page.goto(f"{server.url}/usage")
    expect(page.locator("[data-waste=cache]")).to_contain_text("$0.28")
    page.get_by_role("link", name="2026-03-03: $0.60").click()
    page.locator("#usage-rows").get_by_role("link", name="Price the menu").click()
    page.locator("#turn-costs").get_by_role("link", name="After lunch").click()
    expect(page.locator("#transcript")).to_contain_text("After lunch")
    spend(log, fresh=100_000)
    expect(page.locator(".facts .cost")).to_have_text("$0.90")
