"""A page whose view is out of date: others have worked on, or the service is not the same."""

import pytest
from playwright.sync_api import expect

from tests.support import wait_until
from tests.web.harness import Site, points
from tests.web.pages import poll, press, settle, shown


def labelers_of(site, id):
    return [each.labeler for each in site.item(id).answers if each.label is not None]


def test_an_item_that_was_skipped_and_taken_says_who_has_it(start, visit):
    site = start()
    site.feed(points(1))
    page = visit(site.url, "first")
    press(page, "ArrowRight")
    wait_until(lambda: site.deal("second")["items"])
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("second has taken this item")).to_be_visible()
    page.keyboard.press("1")
    site.answer("second", {"p0": "high"})
    poll(page)
    expect(page.get_by_text("second has answered this item")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing to label")).to_be_visible()
    assert labelers_of(site, "p0") == ["second"]


def test_a_page_left_alone_learns_that_its_item_was_answered(start, visit):
    site = start(lease=0.3)
    site.feed(points(1))
    page = visit(site.url)
    shown(page)
    wait_until(lambda: site.deal("second")["items"])
    site.answer("second", {"p0": "high"})
    expect(page.get_by_text("second has answered this item")).to_be_visible()


def test_an_answer_given_across_a_restart_does_not_overrule_another(start, visit):
    with start() as site:
        site.feed(points(1))
        page = visit(site.url, "first")
        shown(page)
        page.context.set_offline(True)
    page.keyboard.press("1")
    site = start(port=site.port)
    assert site.deal("second")["items"]
    site.answer("second", {"p0": "high"})
    page.context.set_offline(False)
    expect(page.locator("#notice")).to_contain_text("not saved: second answered that item first")
    settle(page, 0)
    assert labelers_of(site, "p0") == ["second"]


def test_the_history_follows_a_second_tab_and_a_retraction(start, visit):
    site = start()
    site.feed(points(20))
    page = visit(site.url, "first")
    kept, removed = press(page, "1"), press(page, "1")
    settle(page, 2)
    tab = page.context.new_page()
    tab.goto(site.url)
    tab.locator("#history button").first.click()
    tab.get_by_role("button", name="Remove answer").click()
    settle(page, 1)
    tab.close()
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()

    for key in ("Alt+h", "Enter", "2"):
        page.keyboard.press(key)
    wait_until(lambda: site.label_of(kept) == "high")
    site.post("/v1/retract", {"labeler": "first"})
    page.keyboard.press("ArrowLeft")  # whether or not the page has heard of it yet
    settle(page, 0)
    expect(page.locator("#history li")).to_have_count(0)
    assert (site.label_of(kept), site.label_of(removed)) == (None, None)


def test_unsent_answers_go_to_their_own_deployment_only(start, visit, tmp_path):
    with start() as site:
        site.feed(points(1))
        page = visit(site.url)
        shown(page)
        page.context.set_offline(True)
    page.keyboard.press("1")
    with Site(tmp_path / "another", port=site.port) as other:
        other.feed([{"id": "p0", "x": 99}])
        page.context.set_offline(False)
        expect(page.locator("#notice")).to_contain_text("Another deployment")
        expect(page.locator("#item")).to_contain_text("99")
        page.reload()
        assert (shown(page), other.label_of("p0")) == ("p0", None)
    site = start(port=site.port)
    page.reload()
    settle(page, 1)
    assert site.label_of("p0") == "low"


@pytest.mark.parametrize(
    ("keys", "label"), [(["2"], "high"), ([], None)], ids=["changed", "undone"]
)
def test_a_request_that_is_held_up_does_not_overrule_a_later_one(start, visit, keys, label):
    site = start()
    site.feed(points(1))
    page = visit("about:blank")
    page.add_init_script("{ const now = Date.now; Date.now = () => now() + 86_400_000; }")
    held_up = []
    page.route("**/answers?*", lambda route: (held_up.append(route.request), route.abort()))
    page.goto(site.url)
    shown(page)
    page.keyboard.press("1")
    expect(page.get_by_text("Not confirmed", exact=True)).to_be_visible()
    wait_until(lambda: poll(page) or len(held_up) > 1)
    assert held_up[0].post_data == held_up[1].post_data

    for key in ("ArrowLeft", *keys):
        page.keyboard.press(key)
    page.unroute_all(behavior="wait")
    poll(page)
    expect(page.locator("#notice")).to_be_hidden()
    site.http.post(held_up[0].url, content=held_up[0].post_data).raise_for_status()
    assert site.label_of("p0") == label


def test_undo_keeps_an_item_that_has_gone_out_for_a_second_opinion(start, visit):
    site = start(second_opinion_share=1)
    site.feed(points(1))
    page = visit(site.url, "first")
    press(page, "1")
    settle(page, 1)
    assert site.deal("second")["items"]
    page.keyboard.press("ArrowLeft")
    settle(page, 0)
    expect(page.locator("#loss")).to_be_hidden()
    assert press(page, "2") == "p0"
    settle(page, 1)
    assert not site.deal("second", holding=["p0"])["lost"]
    assert site.deal("third", holding=["p0"])["lost"] == ["p0"]


def test_a_refusal_that_another_tab_got_is_told_and_never_shown_as_saved(start, visit):
    site = start()
    site.feed(points(1))
    page = visit(site.url, "first")
    shown(page)
    page.route("**/v1/**", lambda route: route.abort())
    poll(page)
    expect(page.locator("#notice")).to_contain_text("Offline")
    page.keyboard.press("1")
    site.answer("second", {"p0": "high"})
    tab = page.context.new_page()
    tab.goto(site.url)
    expect(tab.locator("#notice")).to_contain_text("not saved")
    page.evaluate("dispatchEvent(new Event('resize'))")
    assert page.locator("#history .state").inner_text() == "Not confirmed"
    page.unroute_all(behavior="wait")
    poll(page)
    expect(page.locator("#notice")).to_contain_text("“low” to p0 was not saved: second answered")
    expect(page.locator("#history li")).to_have_count(0)


def test_a_refused_change_leaves_the_answer_that_stands_in_the_history(start, visit):
    with start(classes="low,high,other") as site:
        site.feed(points(1))
        site.answer("first", {"p0": "low"})
        page = visit(site.url, "first")
        page.locator("#history button").click()
        page.context.set_offline(True)
    page.keyboard.press("3")
    site = start(port=site.port)
    page.context.set_offline(False)
    page.reload()
    expect(page.locator("#notice")).to_contain_text("'other' is not one of the classes")
    page.get_by_role("button", name="low Saved").click()
    expect(page.locator("#item dt")).to_have_text(["x", "y"])


def test_an_open_page_stops_showing_what_is_erased_or_hidden(start, visit):
    with start() as site:
        site.feed([{"id": id, "x": 1, "name": f"name of {id}"} for id in "abcdef"])
        page = visit(site.url)
        press(page, "1")
        settle(page, 1)
        site.post("/v1/forget", {"ids": [erased := shown(page)]})
        expect(page.get_by_text("This item has been erased")).to_be_visible()
        assert f"name of {erased}" not in page.content()
        page.keyboard.press("Enter")
        expect(page.locator("#item")).to_contain_text("name of")
    start(port=site.port, hide_fields="name")
    poll(page)
    expect(page.locator("#item dt")).to_have_text(["x"])
    settle(page, 1)
    assert "name of" not in page.content()
