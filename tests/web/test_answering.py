"""Keys, clicks and taps give the answer that was meant, or none."""

import time

import pytest
from playwright.sync_api import expect

from tests.web.harness import points, truth
from tests.web.pages import MANY_CLASSES, PHONE, answer, poll, press, settle, shown

REFUSED = None
NUMBERS = {
    **{"1,5": 1.5, "0,25": 0.25, "0.125": 0.125, "−5": -5, "-12.5": -12.5, "1e3": 1000, "１２": 12},
    **dict.fromkeys(("1/2", "12k", "2²", "1 200", "1,234.5", "1.234,5", "0x10", "1e999"), REFUSED),
}


@pytest.mark.parametrize(
    ("locale", "numbers"),
    [
        ("en-US", NUMBERS | {"1,500": REFUSED, "1.500": 1.5, "1000,000": REFUSED}),
        ("de-DE", {"1,5": 1.5, "2.5": 2.5, "1.500": REFUSED, "1,500": 1.5, "1000.000": REFUSED}),
    ],
    ids=["decimal point", "decimal comma"],
)
def test_a_number_is_saved_as_meant_or_refused_with_a_reason(start, visit, locale, numbers):
    site = start(task="regression", classes="")
    site.feed(points(30))
    page = visit(site.url, locale=locale)
    expected = {}
    for text, value in numbers.items():
        shown(page)
        page.get_by_label("Value").fill(text)
        page.get_by_label("Value").hover()
        page.mouse.wheel(0, 100)
        id = press(page, "Enter")
        if value is REFUSED:
            expect(page.locator("#entry-problem")).not_to_be_empty()
            assert shown(page) == id
        else:
            expected[id] = value
    settle(page, len(expected))
    assert {id: site.label_of(id) for id in expected} == expected

    for key in ("Alt+h", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Value")).to_have_value("1,5" if locale == "de-DE" else "1.5")


@pytest.mark.parametrize(
    ("settings", "first", "text", "labels"),
    [
        ({"classes": MANY_CLASSES}, "pin lost\n", "top up failed\n", ["pin_lost", "top_up_failed"]),
        ({"task": "regression", "classes": ""}, "7\n", "about 40\n", [7, None]),
        ({"classes": "fraud,ok"}, "2", "fraud 1\n", ["ok", None]),
    ],
    ids=["search", "number", "buttons"],
)
def test_typing_after_a_click_on_the_item_leaves_the_last_answer_alone(
    start, visit, settings, first, text, labels
):
    site = start(**settings)
    site.feed(points(10))
    page = visit(site.url)
    ids = [shown(page)]
    page.keyboard.type(first)
    ids.append(shown(page))
    page.locator("#item dd").first.click()
    page.keyboard.type(text)
    settle(page, sum(label is not None for label in labels))
    assert [site.label_of(id) for id in ids] == labels


@pytest.mark.parametrize("classes", [["card_lost", "other"], MANY_CLASSES], ids=["few", "many"])
def test_a_double_click_is_one_answer(start, visit, classes):
    site = start(classes=classes)
    site.feed(points(10))
    page = visit(site.url)
    page.get_by_role("button", name="card_lost").dblclick()
    page.keyboard.press("Enter")
    assert page.locator("#history li").count() == 1


def test_a_double_tap_is_one_answer(start, visit):
    site = start()
    site.feed(points(10))
    page = visit(site.url, **PHONE)
    box = page.get_by_role("button", name="low").bounding_box()
    screen, began = page.context.new_cdp_session(page), time.time()
    # The events carry their own times, so that a busy machine cannot draw them apart.
    for seconds in (0, 0.2, 2):
        for kind, spots in (("Start", [{"x": box["x"] + 20, "y": box["y"] + 20}]), ("End", [])):
            event = {"type": f"touch{kind}", "touchPoints": spots, "timestamp": began + seconds}
            screen.send("Input.dispatchTouchEvent", event)
    settle(page, 2)


def test_many_classes_are_found_by_typing(start, visit):
    site = start(classes=MANY_CLASSES)
    site.feed(points(10))
    page = visit(site.url)
    shown(page)
    page.keyboard.type("zebra\n")
    expect(page.get_by_text("No class matches “zebra”")).to_be_visible()
    page.keyboard.press("Escape")
    searches = {
        "pin_lost": ("lost pin", ["Enter"]),
        "cash_late": ("cas", ["ArrowDown", "Enter"]),
        "pin_used": ("used", ["Alt+3"]),
        "top_up_failed": ("top-up f", ["Enter"]),
        "top_up_lost": ("topup", ["Enter"]),
    }
    answered = []
    for text, keys in searches.values():
        shown(page)
        page.keyboard.press("Enter")  # with nothing typed, it picks nothing
        page.keyboard.type(text)
        answered += {press(page, key) for key in keys}
    settle(page, len(searches))
    assert [site.label_of(id) for id in answered] == list(searches)


def test_classes_can_be_discovered_on_the_page(start, visit):
    site = start(classes="")
    site.feed(points(10))
    page = visit(site.url)
    shown(page)
    page.keyboard.type("sunny")
    answered = [press(page, "Enter")]
    expect(page.get_by_role("button", name="sunny", exact=True)).to_be_visible()
    page.keyboard.type("+shade")
    answered.append(press(page, "Enter"))
    page.keyboard.type("+mistake")
    page.keyboard.press("Escape")
    expect(page.get_by_label("New class", exact=True)).to_be_hidden()
    answered.append(press(page, "1"))
    settle(page, 3)
    assert [site.label_of(id) for id in answered] == ["sunny", "shade", "sunny"]


def test_enter_takes_the_guess_and_digits_the_likeliest_but_not_on_an_audit(start, visit):
    site = start(classes=MANY_CLASSES, show_guess=True, audit_share=0.2)
    site.teach(
        points(40, 900), lambda example: {"low": "pin_lost", "high": "cash_used"}[truth(example)]
    )
    site.feed(points(40))
    queries = site.get("/v1/queries")
    audits = {each["id"] for each in queries if each["reason"] == "audit"}
    chances = {each["id"]: each["probabilities"] for each in queries}
    page = visit(site.url)
    expected, blind = {}, set()
    for turn in range(40):
        id = shown(page)
        offered = page.locator("#chooser .choice span").all_inner_texts()
        if page.locator("#guess b").count():
            assert offered[0] == page.locator("#guess b").inner_text()
            if not expected:  # once the model has learned more, the chances are others
                assert offered == sorted(MANY_CLASSES, key=lambda name: -chances[id][name])
            expected[press(page, ["Enter", "2"][turn % 2])] = offered[turn % 2]
        else:
            assert offered == MANY_CLASSES
            page.keyboard.type("\n1")
            assert shown(page) == id
            blind.add(id)
            page.keyboard.press("Escape")
            page.keyboard.press("ArrowRight")
    settle(page, len(expected))
    assert {id: site.label_of(id) for id in expected} == expected
    assert set() < audits < blind


def test_enter_takes_the_guess_among_a_few_classes(start, visit):
    site = start(show_guess=True)
    site.teach(points(20, 900))
    site.feed([{"id": "a", "x": 99, "y": 1}])
    page = visit(site.url)
    press(page, "Enter")
    settle(page, 1)
    assert site.label_of("a") == "high"


def test_a_typed_name_chooses_its_class_and_no_word_undoes_or_skips(start, visit):
    site = start(classes="fraud,ok,unsure,2fa")
    site.feed(points(10))
    page = visit(site.url)
    expected = {answer(page, f"{name}\n"): name for name in ("ok", "unsure", "2fa", "fraud")}
    next_id = shown(page)
    for word in ("urgent", "skip", "hm", "new"):
        page.keyboard.type(f"{word}\n")
        expect(page.get_by_text(f"No class matches “{word}”")).to_be_visible()
        page.keyboard.press("Escape")
    assert press(page, "Alt+2") == next_id
    settle(page, 5)
    assert {id: site.label_of(id) for id in [*expected, next_id]} == expected | {next_id: "ok"}


def test_a_digit_in_a_name_is_text_among_many_classes(start, visit):
    site = start(classes="", show_guess=True)
    names = iter(MANY_CLASSES)
    site.teach(points(len(MANY_CLASSES), 900), lambda _: next(names))
    site.feed(points(4))
    page = visit(site.url)
    expected = {}
    for name in ("card 2fa", "3d secure"):
        expected[answer(page, name)] = name
        page.get_by_role("button", name=f"Add “{name}”").click()
    settle(page, 2)
    assert {id: site.label_of(id) for id in expected} == expected


def test_a_class_keeps_its_key_while_others_come_and_go(start, visit):
    site = start(classes="")
    site.feed(points(20))
    site.answer("other", {"p0": "a", "p1": "b", "p2": "c"})
    page = visit(site.url)
    shown(page)
    site.answer("other", {"p0": None} | {f"p{n}": name for n, name in enumerate("defghijkl", 3)})
    site.wait_until_fitted()
    page.get_by_role("link", name="Review").click()
    page.get_by_role("link", name="Label").click()
    poll(page)
    expect(page.locator(".choice:not(.add)")).to_have_count(11)
    expect(page.get_by_role("button", name="a", exact=True)).to_be_hidden()
    page.locator("#item").click()
    id = answer(page, "3")
    settle(page, 1)
    assert site.label_of(id) == "c"
