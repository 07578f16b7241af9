"""The labeling page, in headless Chromium."""

import functools
import http.server
import threading

from playwright.sync_api import expect

from tests.support import wait_until
from tests.web.harness import SECRETS, TOKENS, points, truth

KEYS = {"low": "1", "high": "2"}


def shown(page):
    expect(page.locator("#item-id")).to_be_visible()
    return page.locator("#item-id").text_content()


def press(page, key):
    """Press a key that ends the work on an item, and give that item's id."""
    id = shown(page)
    page.keyboard.press(key)
    return id


def settle(page, answers):
    expect(page.locator("#history li.saved")).to_have_count(answers)
    expect(page.locator("#own-count")).to_have_text(str(answers))


def test_two_labelers_label_skip_undo_and_correct_by_keyboard(start, visit):
    site = start(guidelines="Below 50 is low.")
    site.feed(points(40))
    pages = [visit(site.url, name) for name in ("first", "second")]
    page = pages[0]
    expect(page.get_by_text("Below 50 is low.")).to_be_visible()
    assert site.post("/v1/predict", [{"x": 1}])[0]["prediction"] is None

    done = []
    for each in pages * 8:
        done.append(press(each, KEYS[truth(site.item(shown(each)).example)]))
    for each in pages:
        settle(each, 8)
    assert [site.item(id).answer.labeler for id in done] == ["first", "second"] * 8
    predictions = site.post("/v1/predict", [{"x": 1}, {"x": 99}])
    assert [each["prediction"] for each in predictions] == ["low", "high"]
    expect(page.locator("#open-count")).to_have_text("24")

    skipped = press(page, "ArrowRight")
    assert shown(page) != skipped
    page.keyboard.press("ArrowLeft")
    assert press(page, "1") == skipped
    settle(page, 9)
    page.keyboard.press("u")
    settle(page, 8)
    assert (shown(page), site.label_of(skipped)) == (skipped, None)

    page.reload()
    settle(page, 8)
    earlier = site.item(done[-4])
    probe = [{"x": earlier.example["x"], "y": earlier.example["y"]}]
    belief = site.post("/v1/predict", probe)[0]["probabilities"]
    other = "high" if earlier.label == "low" else "low"
    for key in ("h", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert press(page, KEYS[other]) == earlier.id
    wait_until(lambda: site.label_of(earlier.id) == other)
    wait_until(
        lambda: site.post("/v1/predict", probe)[0]["probabilities"][other] > belief[other] + 0.05
    )
    page.keyboard.press("Control+z")
    wait_until(lambda: site.label_of(earlier.id) == earlier.label)


def test_a_page_that_is_closed_or_left_alone_gives_its_item_back(start, visit):
    for lease, walk_away in ((3600, lambda page: page.goto("about:blank")), (1, lambda _: None)):
        with start(lease=lease) as site:
            site.post("/v1/queries", points(1))
            page = visit(site.url)
            assert shown(page) == "p0"
            walk_away(page)
            assert wait_until(lambda: site.deal("stays")["items"])[0]["id"] == "p0"


def test_markup_shows_as_text(start, visit):
    markup = "<img src=x onerror=alert(1)><i>it</i>"
    site = start(classes=[markup, "other"], guidelines=markup, show_guess=True)
    site.post("/v1/labels", {"id": "t", "label": markup, "example": {"x": 1}})
    site.feed([{"id": markup, markup: markup, "deep": {"list": [markup, {"n": 2**63 - 1}]}}])
    page = visit(site.url, markup)
    expect(page.locator("#item")).to_contain_text(str(2**63 - 1))
    assert page.locator("#item").inner_text().count(markup) == 3
    for part in ("#item-id", "#guess", "#guidelines", "#chooser"):
        expect(page.locator(part)).to_contain_text(markup)
    page.keyboard.press("1")
    expect(page.locator("#history")).to_contain_text(markup)
    page.get_by_role("link", name="Progress").click()
    for part in ("#tallies", "#labelers"):
        expect(page.locator(part)).to_contain_text(markup)
    assert not page.locator("i, img[src=x]").count()


def test_answers_given_offline_are_shown_as_unconfirmed_and_outlast_the_page(start, visit):
    site = start()
    site.feed(points(12))
    page = visit(site.url)
    shown(page)
    page.context.set_offline(True)
    answered = [press(page, "1") for _ in range(3)]
    expect(page.get_by_role("status")).to_contain_text("Offline. 3 answers not confirmed")
    expect(page.get_by_text("Not confirmed", exact=True)).to_have_count(3)
    profile = page.context
    page.close()
    site.post("/v1/forget", {"ids": answered[:1]})
    assert site.status()["labels"] == 0

    profile.set_offline(False)
    page = profile.new_page()
    page.goto(site.url)
    settle(page, 2)
    assert [site.label_of(id) for id in answered[1:]] == ["low", "low"]
    page.get_by_role("button", name="Refused: this item").click()
    page.get_by_role("button", name="Remove answer").click()
    expect(page.get_by_role("status")).to_be_hidden()
    assert site.item(answered[0]) is None


def test_many_classes_are_found_by_typing(start, visit):
    names = [
        f"{thing}_{state}"
        for thing in ("card", "cash", "pin")
        for state in ("lost", "late", "used", "held")
    ]
    site = start(classes=names)
    site.feed(points(10))
    page = visit(site.url)
    answered = []
    for text, keys in (("lost pin", ["Enter"]), ("cas", ["ArrowDown", "Enter"]), ("used", ["3"])):
        shown(page)
        page.keyboard.press("Enter")  # with nothing typed, it picks nothing
        page.keyboard.type(text)
        answered += {press(page, key) for key in keys}
    settle(page, 3)
    assert [site.label_of(id) for id in answered] == ["pin_lost", "cash_late", "pin_used"]


def test_classes_can_be_discovered_on_the_page(start, visit):
    site = start(classes="")
    site.feed(points(10))
    page = visit(site.url)
    shown(page)
    page.keyboard.type("sunny")
    answered = [press(page, "Enter")]
    expect(page.get_by_role("button", name="sunny", exact=True)).to_be_visible()
    page.keyboard.type("nshade")
    answered += [press(page, "Enter"), press(page, "1")]
    settle(page, 3)
    assert [site.label_of(id) for id in answered] == ["sunny", "shade", "sunny"]


def test_regression_takes_a_number(start, visit):
    site = start(task="regression", classes="")
    site.feed(points(10))
    page = visit(site.url)
    skipped = press(page, "s")
    page.keyboard.press("Enter")
    page.keyboard.type("-12.5")
    answered = press(page, "Enter")
    settle(page, 1)
    assert (site.label_of(skipped), site.label_of(answered)) == (None, -12.5)


def test_signing_in_labeling_and_signing_out_on_a_phone(start, visit):
    site = start(tokens=TOKENS)
    page = visit(site.url, viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    tries = {
        "wrong": "not valid",
        SECRETS["producer"]: "role labeler",
        SECRETS["labeler"]: "Nothing to label",
    }
    for secret, words in tries.items():
        page.get_by_label("Token").fill(secret)
        page.get_by_role("button", name="Sign in").tap()
        expect(page.get_by_text(words)).to_be_visible()

    site.feed([{"id": "long", "word": "w" * 500, "text": "many words " * 500}])
    expect(page.get_by_role("button", name="high")).to_be_in_viewport()
    for part in ("html", "main", "#item"):
        assert page.locator(part).evaluate("each => each.scrollWidth <= each.clientWidth")
    page.get_by_role("button", name="high").tap()
    settle(page, 1)
    assert site.item("long").answer.labeler == "the labeler"

    page.get_by_title("Sign out").tap()
    page.get_by_role("dialog").get_by_role("button", name="Sign out").tap()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_page_of_another_site_can_neither_read_nor_post(start, visit, tmp_path):
    site = start()
    site.feed(points(1))
    (tmp_path / "index.html").write_text("<title>another site</title>")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = visit(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    script = """url => Promise.allSettled([
        fetch(url + "/v1/queries"),
        fetch(url + "/v1/labels", {method: "POST", body: '{"id": "p0", "label": "low"}'}),
    ]).then(results => results.map(result => result.status))"""
    assert page.evaluate(script, site.url) == ["rejected", "rejected"]
    assert site.label_of("p0") is None
    visit(site.url).evaluate(script, site.url)
    assert site.label_of("p0") == "low"
