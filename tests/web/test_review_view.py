"""Confirming and correcting doubtful labels on the page."""

import pytest
from playwright.sync_api import expect

from tests.support import wait_until
from tests.web.harness import points, truth
from tests.web.pages import MANY_CLASSES, poll, press, settle, shown


def doubted(site):
    return [each["id"] for each in site.get("/v1/review")]


def with_two_doubts(site):
    examples = [{"id": f"p{n}", "x": n % 2 * 90 + n % 7, "y": 0.125} for n in range(40)]
    site.feed(examples)
    site.answer("first", {each["id"]: truth(each) for each in examples})
    site.answer("second", {"p0": "high", "p2": "high"})
    return site


@pytest.mark.parametrize("others", [[], MANY_CLASSES], ids=["few", "many"])
def test_a_label_is_confirmed_or_corrected_and_does_not_come_back(start, visit, others):
    site = with_two_doubts(start(classes=["high", "low", *others], hide_fields="y"))
    page = visit(f"{site.url}/#review", "reviewer")
    expect(page.locator("#doubt")).to_contain_text("Labelled high by second")
    expect(page.locator("#doubt")).to_contain_text("Suggested low by first")
    expect(page.locator("#item")).not_to_contain_text("0.125")

    corrected = press(page, "2")
    settle(page, 1)
    page.keyboard.press("ArrowLeft")
    settle(page, 0)
    assert (site.label_of(corrected), corrected in doubted(site)) == ("high", True)

    assert press(page, "2") == corrected
    confirmed = press(page, "Enter")
    settle(page, 2)
    assert (site.label_of(corrected), site.label_of(confirmed)) == ("low", "high")
    assert doubted(site) == []
    page.reload()
    expect(page.get_by_text("Nothing to review")).to_be_visible()


def test_ones_own_number_is_confirmed_by_enter_and_stands_again_after_undo(start, visit):
    site = start(task="regression", classes="")
    site.feed(points(30))
    site.answer("first", {each["id"]: each["x"] for each in points(30)} | {"p7": 900.5})
    page = visit(f"{site.url}/#review", "first")
    assert shown(page) == "p7"
    for key, confidence in (("Enter", 1), ("ArrowLeft", None)):
        page.keyboard.press(key)
        wait_until(lambda expected=confidence: site.item("p7").answer.confidence == expected)
        assert site.label_of("p7") == 900.5


def test_undoing_a_review_does_not_let_ones_overruled_answer_stand(start, visit):
    site = with_two_doubts(start())
    page = visit(f"{site.url}/#review", "first")
    before = site.item(id := shown(page)).answers
    page.keyboard.press("Enter")
    wait_until(lambda: site.item(id).answer.labeler == "first")
    page.keyboard.press("ArrowLeft")
    wait_until(lambda: site.item(id).answer.confidence is None)
    assert site.item(id).answers == before
    expect(page.locator("#doubt")).to_contain_text("Labelled high by second")


def test_a_stale_card_does_not_overwrite_another_reviewers_correction(start, visit):
    site = with_two_doubts(start())
    page = visit(f"{site.url}/#review", "late")
    stale = shown(page)
    page.context.set_offline(True)
    site.post("/v1/labels", {"id": stale, "label": "low", "labeler": "early", "confidence": 1})
    page.keyboard.press("Enter")
    page.context.set_offline(False)
    expect(page.locator("#notice")).to_contain_text("not saved: early reviewed that item first")
    assert site.label_of(stale) == "low"

    site.answer("early", {shown(page): "low"})
    expect(page.get_by_text("early has just reviewed this item")).to_be_visible()


def test_review_counts_what_is_left_and_says_when_it_fails(start, visit):
    site = with_two_doubts(start())
    page = visit("about:blank")
    page.route("**/review?*", lambda route: route.fulfill(status=500, body="broken"))
    page.goto(f"{site.url}/#review")
    expect(page.get_by_text("The labels could not be checked")).to_be_visible()
    page.unroute_all(behavior="wait")
    expect(page.get_by_text("2 to review")).to_be_visible()
    again = press(page, "Enter")
    expect(page.get_by_text("1 to review")).to_be_visible()
    press(page, "Enter")
    settle(page, 2)
    expect(page.get_by_text("Nothing to review")).to_be_visible()

    site.answer("third", {again: "low"})
    assert shown(page) == again
    site.post("/v1/forget", {"ids": [again]})
    poll(page)
    expect(page.get_by_text("This item has been erased")).to_be_visible()
    expect(page.locator("#item")).to_be_empty()
