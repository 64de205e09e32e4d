"""Renew the pictures in docs/images, from the built-in demos: `make screenshots`."""

import tempfile

from playwright.sync_api import sync_playwright

from tests.browser.chromium import launch
from tests.browser.driving import ROOT, chart, click_cell, click_first_row, new_page, server, wait_until_drawn


def save(page, name):
    page.mouse.move(0, 0)
    wait_until_drawn(page)
    page.screenshot(path=ROOT / "docs/images" / f"{name}.png")


def main():
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright, server(home) as address:
        browser = launch(playwright)
        page = new_page(browser, height=1060)
        page.goto(address)
        chart(page, "confusion").wait_for()
        save(page, "evaluate")

        page = new_page(browser, color_scheme="dark")
        page.goto(f"{address}/?reach=2+hops")
        click_cell(page, 4, 1, 10)
        click_first_row(page, page.locator(".st-key-node_list"))
        chart(page, "neighbourhood").wait_for()
        save(page, "neighbourhood")

        page = new_page(browser)
        page.goto(f"{address}/compare")
        page.get_by_role("button", name="Try it on a demo").click()
        chart(page, "differences").wait_for()
        save(page, "compare")


if __name__ == "__main__":
    main()
