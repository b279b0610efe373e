"""Your turn, collisions and the claim that nothing needs you, on the pages."""

import re
from contextlib import closing

from playwright.sync_api import expect

from tests.browser.test_attention import RECORD_NOTIFICATIONS
from tests.browser.test_catching_up import SET_HIDDEN
from tests.support.server import Line, until
from tests.test_turns import begun, finished, write


def test_a_turn_is_read_by_a_button_a_key_or_reaching_its_end(serve, logs, context, open_session):
    log = begun(logs, "Fix the cart")
    first = log.run("ls")
    for number in range(40):
        log.say(f"Step {number}", stop="tool_use")
    write(log, "cart.py")
    log.say("Shall I also push it?")
    by_button, by_key, _ = (finished(logs, minutes=minutes) for minutes in (6, 7, 8))
    server, home = serve(logs), context.new_page()
    home.add_init_script(RECORD_NOTIFICATIONS)
    home.goto(server.url)
    rows, row = home.locator("#finished .queued"), home.locator(f"#finished #listed-{log.id}")
    expect(row).to_contain_text(re.compile(r"Shall I also push it\?.*took 44.0 s.*1 file changed.*cart.py", re.DOTALL))
    expect(home).to_have_title("[4] Session Viewer")

    page = open_session(server, log.id, f"?block=b-{first}")
    home.locator(f"#listed-{by_button.id}").get_by_role("button", name="Mark as read").click()
    expect(home.locator(f"#recent #listed-{by_button.id}")).to_be_visible()
    expect(home.locator(f"#listed-{by_key.id} > a.title")).to_be_focused()
    home.keyboard.press("m")
    expect(page).to_have_title(re.compile(r"^\[2\] Fix the cart"))
    expect(row).to_be_visible()
    page.keyboard.press("e")
    expect(rows).to_have_count(1)
    home.get_by_role("button", name="Mark all as read").click()
    expect(home).to_have_title("Session Viewer")

    home.get_by_role("button", name="Settings and help").click()
    home.get_by_role("button", name="Desktop notifications").click()
    home.get_by_label("An agent waits for me").uncheck()
    begun(logs).call("AskUserQuestion", {"questions": [{"question": "Which?"}]})
    expect(home).to_have_title("(1) Session Viewer")
    # The session's page is open at its end, but nobody is there.
    log.prompt("Yes")
    log.say("Pushed.")
    expect(home).to_have_title("(1) [1] Session Viewer")
    assert until(lambda: home.evaluate("shown")) == ["Fix the cart: Your turn: Pushed."]
    expect(page.locator("#turn button")).to_be_visible()
    page.evaluate(SET_HIDDEN, True)
    log.prompt("Merge")
    log.say("Merged.")
    expect(row).to_contain_text("Merged.")
    page.evaluate(SET_HIDDEN, False)
    expect(rows).to_have_count(0)
    finished(logs)
    rows.locator("a.title").click()
    until(lambda: server.get("/api/attention")["finished"] == [])


def test_collisions_and_what_the_viewer_cannot_see(serve, logs, context, rule_file):
    first, second = begun(logs, "First"), begun(logs, "Second")
    for log in (first, second):
        write(log, "cart.py")
    server, page = serve(logs, "--rules", rules := rule_file("rules: []")), context.new_page()
    with closing(Line(server.port)) as line:
        page.goto(line.url)
        for log, other in ((first, "Second"), (second, "First")):
            collision = page.locator(f"#listed-{log.id} .collision")
            expect(collision).to_have_text(f"Collision: cart.py was also changed by {other}")
        (told,) = server.get("/api/attention")["collisions"]
        assert (told["path"], set(told["sessions"])) == ("/work/shop/cart.py", {first.id, second.id})
        claim, needing = page.get_by_text("Nothing needs you"), page.locator("#needing")
        expect(claim).to_be_visible()
        line.cut()
        expect(claim).to_be_hidden()
        line.mend()
        expect(claim).to_be_visible()
        rules.write_text("rules: [")
        expect(needing).to_contain_text("A rule file is broken")
        expect(claim).to_be_hidden()
        first.call("Bash", {"command": "make"})
        expect(needing).to_contain_text("1 session under Working may be waiting for permission")
        collision.get_by_role("link", name="cart.py").click()
        expect(page.locator(".chapter")).to_have_count(2)
