"""What a labeler does on the page."""

from playwright.sync_api import expect

from tests.web.harness import SECRETS

PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
MANY_CLASSES = [
    f"{thing}_{state}"
    for thing in ("card", "cash", "pin", "top_up")
    for state in ("lost", "late", "used", "failed")
]


def shown(page):
    expect(page.locator("#item-id")).to_be_visible()
    return page.locator("#item-id").text_content()


def press(page, key):
    """Press a key that ends the work on an item, and give that item's id."""
    id = shown(page)
    page.keyboard.press(key)
    return id


def answer(page, text):
    """Type on the item that is shown, and give its id."""
    id = shown(page)
    page.keyboard.type(text)
    return id


def settle(page, answers):
    expect(page.locator("#history li.saved")).to_have_count(answers)
    expect(page.locator("#own-count")).to_have_text(str(answers))


def poll(page):
    """Have the page call the service now, rather than within two seconds."""
    page.evaluate("dispatchEvent(new Event('online'))")


def rename(page, labeler):
    page.get_by_title("Change your name").click()
    page.get_by_label("Name", exact=True).fill(labeler)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name=labeler, exact=True)).to_be_visible()


def sign_in(page):
    page.get_by_label("Token").fill(SECRETS["labeler"])
    page.keyboard.press("Enter")
