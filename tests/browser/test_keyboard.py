"""Everything by keyboard, with views that have addresses."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.logs import ClaudeLog


@pytest.fixture
def page(serve, logs, log, open_session, context):
    """The prompt, the failure and the hit lie before the page that loads first."""
    ClaudeLog(logs, cwd="/work/garden").prompt("Water the roses")
    log.prompt("Fix the shop")
    log.run("make broken", "it broke", error=True)
    log.run("git push --force")
    for number in range(150):
        log.say(f"Step {number}")
    context.grant_permissions(["clipboard-read", "clipboard-write"])
    return open_session(serve(logs), log.id)


def press(page, key, selects):
    page.keyboard.press(key)
    expect(page.locator("#blocks > [aria-current]")).to_contain_text(selects)
    expect(page.locator("#blocks > [aria-current]")).to_be_in_viewport()


def test_keys_move_between_blocks_prompts_failures_and_hits(page):
    press(page, "k", "Step 149")
    press(page, "k", "Step 148")
    press(page, "j", "Step 149")
    press(page, "P", "Fix the shop")
    press(page, "h", "git push --force")
    press(page, "F", "make broken")
    page.keyboard.press("f")
    expect(page.locator("#toast")).to_have_text("No later failure")
    page.go_back()
    expect(page.locator("#blocks > [aria-current]")).to_contain_text("git push --force")
    page.keyboard.press("e")
    expect(page.get_by_text("Step 149")).to_be_in_viewport()


def test_keys_copy_a_block_its_link_and_the_resuming_command(page, log):
    press(page, "k", "Step 149")
    for key, what, text in (
        ("c", "the block", "Step 149"),
        ("l", "the link", f"/sessions/{log.id}?block="),
        ("R", "the command", f"claude --resume {log.id}"),
    ):
        page.keyboard.press(key)
        expect(page.locator("#toast")).to_contain_text(f"Copied {what}")
        assert text in page.evaluate("navigator.clipboard.readText()")
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Shell for that command").select_option("PowerShell")
    page.get_by_text("Copy the command that resumes it").click()
    expect(page.locator("#toast")).to_contain_text("Copied the command for PowerShell")
    assert page.evaluate("navigator.clipboard.readText()").startswith("Set-Location -LiteralPath '/work/shop';")


def test_the_switcher_and_the_list_go_to_other_sessions(page):
    page.keyboard.press("Control+k")
    page.keyboard.type("GARDEN")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Water the roses")
    with page.expect_navigation():
        page.keyboard.press("[")
    expect(page.locator("h1")).to_have_text("Fix the shop")
    with page.expect_navigation():
        page.keyboard.press("g")
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("Water the roses")


def test_a_filter_has_an_address_stays_live_and_goes_back(page, log):
    page.get_by_role("navigation", name="Show only").get_by_role("link", name="Failures").press("Enter")
    expect(page).to_have_url(re.compile(r"\?show=failures$"))
    log.say("Not a failure")
    log.run("make again", error=True)
    expect(page.locator("#blocks > *")).to_have_text([re.compile("make broken"), re.compile("make again")])
    page.go_back()
    expect(page.locator("#blocks")).to_contain_text("Not a failure")


def test_the_theme_and_folded_panes_are_remembered(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Settings and help").press("Enter")
    page.get_by_label("Theme").select_option("light")
    page.keyboard.press("Escape")
    page.locator("[data-pane=tools] [data-folds]").press("Enter")
    page.reload()
    assert background() == light
    expect(page.locator("[data-pane=tools] li").first).to_be_hidden()
    page.locator("[data-pane=tools] [data-folds]").press("Enter")
    expect(page.locator("[data-pane=tools] li").first).to_be_visible()
