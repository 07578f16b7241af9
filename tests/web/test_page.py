"""The labeling page, in headless Chromium."""

from playwright.sync_api import expect

from tests.support import wait_until
from tests.web.harness import SECRETS, TOKENS, points, truth
from tests.web.hosts import file_host, proxy
from tests.web.pages import PHONE, poll, press, rename, settle, shown, sign_in

KEYS = {"low": "1", "high": "2"}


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
    site.wait_until_fitted()
    predictions = site.post("/v1/predict", [{"x": 1}, {"x": 99}])
    assert [each["prediction"] for each in predictions] == ["low", "high"]
    expect(page.locator("#open-count")).to_have_text("24")

    skipped = press(page, "ArrowRight")
    assert shown(page) != skipped
    page.keyboard.press("ArrowLeft")
    assert press(page, "1") == skipped
    settle(page, 9)
    page.keyboard.press("ArrowLeft")
    settle(page, 8)
    assert (shown(page), site.label_of(skipped)) == (skipped, None)

    page.reload()
    settle(page, 8)
    earlier = site.item(done[-4])
    probe = [{"x": earlier.example["x"], "y": earlier.example["y"]}]
    site.wait_until_fitted()
    belief = site.post("/v1/predict", probe)[0]["probabilities"]
    other = "high" if earlier.label == "low" else "low"
    for key in ("Alt+h", "ArrowDown", "Enter"):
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
    expect(page.locator("#notice")).to_contain_text("Offline. 3 answers not confirmed")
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
    expect(page.locator("#notice")).to_contain_text(f"{answered[0]} was not saved: this item")
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#notice")).to_be_hidden()
    assert site.item(answered[0]) is None


def test_signing_in_labeling_and_signing_out_on_a_phone(start, visit):
    site = start(tokens=TOKENS)
    page = visit(site.url, **PHONE)
    tries = {
        "wrong": "not valid",
        SECRETS["producer"]: "role labeler",
        TOKENS[0]: "Nothing to label",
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


def test_a_page_of_another_site_can_neither_read_nor_post(start, visit):
    site = start()
    site.feed(points(1))
    with file_host({"/": b"<title>another site</title>"}) as other:
        page = visit(other.url)
    script = """url => Promise.allSettled([
        fetch(url + "/v1/queries"),
        fetch(url + "/v1/labels", {method: "POST", body: '{"id": "p0", "label": "low"}'}),
    ]).then(results => results.map(result => result.status))"""
    assert page.evaluate(script, site.url) == ["rejected", "rejected"]
    assert site.label_of("p0") is None
    visit(site.url).evaluate(script, site.url)
    assert site.label_of("p0") == "low"


def test_signing_in_and_labeling_behind_a_proxy_with_a_path_prefix(start, visit):
    site = start(tokens=TOKENS)
    site.feed(points(5))
    with proxy(site.url, "/labeling") as front:
        page = visit(f"{front.url}/labeling/")
        sign_in(page)
        answered = press(page, "2")
        settle(page, 1)
        page.get_by_role("link", name="Progress").click()
        expect(page.locator("#labelers")).to_contain_text("the labeler")
    assert site.label_of(answered) == "high"
    assert all(path.startswith("/labeling/") for path in front.requests)


def test_watching_progress_or_signing_out_frees_the_items(start, visit):
    site = start(tokens=TOKENS, lease=3600)
    site.feed(points(1))
    page = visit(site.url)
    sign_in(page)

    def is_free():
        return not site.deal("other", holding=["p0"], renew=False)["lost"]

    assert (shown(page), is_free()) == ("p0", False)
    page.get_by_role("link", name="Progress").click()
    wait_until(is_free)
    page.get_by_role("link", name="Label").click()
    assert (shown(page), is_free()) == ("p0", False)
    page.get_by_title("Sign out").click()
    page.get_by_role("dialog").get_by_role("button", name="Sign out").click()
    wait_until(is_free)


def test_the_page_works_where_storage_is_blocked(start, visit):
    site = start(tokens=TOKENS)
    site.feed(points(8))
    page = visit("about:blank")
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage"]) {
        Object.defineProperty(window, name, {get() { throw new DOMException("denied"); }});
    }""")
    page.goto(site.url)
    sign_in(page)
    shown(page)
    page.context.set_offline(True)
    answered = press(page, "1")
    expect(page.locator("#notice")).to_contain_text("kept only while this page is open")
    page.context.set_offline(False)
    settle(page, 1)
    assert site.label_of(answered) == "low"


def test_a_renamed_guest_gives_no_second_opinion_on_their_own_answer(start, visit):
    site = start(second_opinion_share=1)
    site.feed(points(1))
    page = visit(site.url)
    press(page, "1")
    settle(page, 1)
    rename(page, "named")
    site.feed(points(1, start=1))
    poll(page)
    assert shown(page) == "p1"
    assert [each["id"] for each in site.deal("other")["items"]] == ["p0"]


def test_long_numbers_and_odd_keys_are_shown_and_answered_as_they_are(start, visit):
    site = start()
    ids = [12345678901234567, "12345678901234567891", "12e345", "__proto__"]
    odd = {"code": "12e345", "big": 1e300, "inner": {"toString": 1, "valueOf": 2}, "toString": 3}
    site.feed([{"id": id, **odd} for id in ids])
    page = visit(site.url)
    shown(page)
    values = page.locator("#item .short > dd").all_inner_texts()
    assert sorted(values) == ["1", "12e345", "1e+300", "2", "3"]
    assert {press(page, "1") for _ in ids} == set(map(str, ids))
    settle(page, len(ids))
    assert {site.label_of(str(id)) for id in ids} == {"low"}


def test_progress_goes_on_under_a_selection_and_says_when_it_fails(start, visit):
    site = start()
    site.feed(points(3))
    site.answer("first", {"p0": "low"})
    page = visit("about:blank")
    page.route("**/progress?*", lambda route: route.fulfill(status=500, body="broken"))
    page.goto(f"{site.url}/#progress")
    expect(page.get_by_text("could not be loaded. The service says: error 500")).to_be_visible()
    page.unroute_all(behavior="wait")
    poll(page)
    page.locator("#labelers").get_by_text("first").select_text()
    site.answer("first", {"p1": "low"})
    expect(page.get_by_role("row", name="first 2")).to_be_visible()
    assert page.evaluate("getSelection().toString()").strip() == "first"

    page.route("**/progress?*", lambda route: route.abort())
    expect(page.get_by_text("These figures are not up to date")).to_be_visible()
    expect(page.get_by_role("row", name="first 2")).to_be_visible()


def test_undoing_a_change_says_so_on_a_phone_and_overrules_nobody(start, visit):
    site = start(classes="low,high,other")
    site.feed(points(3))
    site.answer("first", {"p0": "low"})
    site.answer("second", {"p0": "high"})
    page = visit(site.url, "first", **PHONE)
    page.locator("#history button").tap()
    page.get_by_role("button", name="other", exact=True).tap()
    wait_until(lambda: site.label_of("p0") == "other")
    page.get_by_role("button", name="Undo").tap()
    expect(page.get_by_text("Your answer to p0 is “low” again")).to_be_in_viewport()
    expect(page.get_by_role("button", name="low Saved")).to_be_visible()
    assert [each.label for each in site.item("p0").answers] == ["low", "high"]
