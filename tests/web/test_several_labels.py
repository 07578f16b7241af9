"""The page for the task multilabel."""

from playwright.sync_api import expect

from tests.web.harness import points
from tests.web.pages import MANY_CLASSES, answer, press, settle


def test_digits_choose_classes_and_enter_saves_them(start, visit):
    site = start(task="multilabel", classes="a,b,c")
    site.feed(points(10))
    page = visit(site.url)
    press(page, "2")
    page.keyboard.press("Escape")
    both, none = answer(page, "3212\n\n"), answer(page, "-")
    settle(page, 2)
    assert (site.label_of(both), site.label_of(none)) == (["a", "c"], [])

    page.reload()
    page.get_by_role("button", name="None of these Saved").wait_for()
    page.get_by_role("button", name="a, c Saved").click()
    expect(page.get_by_role("button", pressed=True)).to_have_count(2)
    page.keyboard.type("1\n")
    page.get_by_role("link", name="Progress").click()
    expect(page.get_by_role("row", name="a 0")).to_be_visible()
    assert site.label_of(both) == ["c"]


def test_the_guess_is_chosen_already_and_typing_adds_to_it(start, visit):
    site = start(task="multilabel", classes=MANY_CLASSES, show_guess=True)
    site.teach(points(60, 900), lambda example: ["pin_lost", "cash_used"])
    site.feed(points(2))
    page = visit(site.url)
    expect(page.locator("#guess")).to_contain_text("cash_used, pin_lost")
    added = answer(page, "pin lost\ntop up f\n\n")
    accepted = press(page, "Enter")
    settle(page, 2)
    assert site.label_of(added) == ["cash_used", "pin_lost", "top_up_failed"]
    assert site.label_of(accepted) == ["cash_used", "pin_lost"]


def test_what_looks_chosen_is_what_is_saved(start, visit):
    site = start(task="multilabel", classes="")
    site.teach(points(1, 900), lambda _: MANY_CLASSES)
    site.feed(points(6))
    page = visit(site.url)
    highlighted = answer(page, "pin lost\ncash used")
    page.get_by_role("button", name="Save", exact=True).click()

    taken_off = answer(page, "pin lost\ncash used\npin lost\n")
    page.locator("#history button").click()
    expect(page.get_by_role("button", name="Take off pin_lost")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".chosen")).to_have_text("cash_used")
    page.keyboard.press("Enter")

    for name in ("sports", "news", "Sports", "Sports"):
        spelled_twice = answer(page, name)
        page.get_by_role("button", name=f"Add “{name}”").click()
        assert page.locator(".chosen").inner_text().lower().count("sports") <= 1
    page.keyboard.press("Enter")
    settle(page, 3)
    labels = [site.label_of(id) for id in (highlighted, taken_off, spelled_twice)]
    assert labels == [["cash_used", "pin_lost"], ["cash_used"], ["Sports", "news"]]


def test_a_look_at_the_history_keeps_the_choices_and_plus_adds_to_many_classes(start, visit):
    site = start(task="multilabel", classes="")
    site.teach(points(1, 900), lambda _: MANY_CLASSES)
    site.feed(points(4))
    page = visit(site.url)
    answer(page, "cash used\n\n")
    settle(page, 1)
    id = answer(page, "pin lost\n")
    page.keyboard.press("Alt+h")
    expect(page.locator("#history button")).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.type("+sports\n\n")
    settle(page, 2)
    assert site.label_of(id) == ["pin_lost", "sports"]
