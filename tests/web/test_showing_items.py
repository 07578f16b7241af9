"""Pictures, links and vectors, and items on a small screen."""

import base64

import pytest
from playwright.sync_api import expect

from tests.web.harness import points
from tests.web.hosts import file_host
from tests.web.pages import MANY_CLASSES, PHONE, press, settle, shown

SIDEWAYS = PHONE | {"viewport": {"width": 640, "height": 360}}
LONG_CLASSES = [f"card_payment_not_recognised_by_the_{letter}_customer" for letter in "abcdefghij"]

BROKEN_WORDS = """root => {
    const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), broken = [];
    while (texts.nextNode()) {
        for (const {0: word, index} of texts.currentNode.data.matchAll(/[\\w.]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + word.length);
            if (range.getClientRects().length > 1) broken.push(word);
        }
    }
    return broken;
}"""


def drawing(inside=""):
    size = 'width="300" height="200"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><rect {size}/>{inside}</svg>'.encode()


def field(page, name):
    return page.locator(".field", has=page.get_by_text(name, exact=True))


def test_pictures_come_from_listed_hosts_only_and_run_no_script(start, visit):
    with file_host({"/a.svg": drawing()}) as unlisted:
        elsewhere = f"{unlisted.url}/a.svg"
        calling = drawing(f'<script>fetch("{elsewhere}")</script><image href="{elsewhere}"/>')
        with file_host({"/a.svg": calling, "/moved": elsewhere, "/page": b"words"}) as listed:
            site = start(image_hosts=listed.url.removeprefix("http://"))
            pictures = {
                "listed": f"{listed.url}/a.svg",
                "embedded": f"data:image/svg+xml;base64,{base64.b64encode(calling).decode()}",
            }
            links = {
                "unlisted": elsewhere,
                "disguised": f"{listed.url}@{elsewhere.removeprefix('http://')}",
                "moved": f"{listed.url}/moved",
                "page": f"{listed.url}/page",
            }
            texts = {"script": "javascript:alert(1)", "markup": "data:text/html,<b>it</b>"}
            site.feed([{"id": "a", "note": f"See {elsewhere}.", **pictures, **links, **texts}])
            page = visit(site.url)
            for name in pictures:
                expect(field(page, name).locator("img")).to_have_js_property("naturalWidth", 300)
            for name, address in (links | {"note": elsewhere}).items():
                expect(field(page, name).get_by_role("link")).to_have_text(address)
            for name, text in texts.items():
                assert field(page, name).locator("dd").evaluate("dd => dd.textContent") == text
                assert not field(page, name).locator("a, img, b").count()

            field(page, "listed").get_by_role("button").click()
            zoomed = page.locator("#zoomed")
            expect(zoomed).to_be_visible()
            page.keyboard.press("1")
            zoomed.click()
            assert zoomed.bounding_box()["width"] > page.viewport_size["width"]
            page.keyboard.press("Escape")
            assert press(page, "2") == "a"
            settle(page, 1)
    assert site.label_of("a") == "high"
    assert not unlisted.requests


def test_vectors_are_folded_away(start, visit):
    site = start()
    columns = {f"pixel_{n}": n + 0.25 for n in range(64)}
    site.feed([{"id": "a", "vector": [0.125] * 100, **columns, "sizes": [3, 4], "line_1": 7}])
    page = visit(site.url)
    shown(page)
    assert page.locator("#item").inner_text().split("\n") == [
        *("line_1", "7", "sizes", "3", "4"),
        *("vector", "100 numbers", "pixel_0 to pixel_63", "64 numbers"),
    ]
    page.get_by_text("100 numbers").click()
    expect(page.get_by_text("0.125")).to_have_count(100)


@pytest.mark.parametrize("screen", [PHONE, SIDEWAYS], ids=["upright", "sideways"])
@pytest.mark.parametrize("classes", [LONG_CLASSES, MANY_CLASSES], ids=["long", "many"])
def test_the_item_is_in_view_on_a_phone(start, visit, classes, screen):
    site = start(classes=classes, guidelines="A line.\n" * 20)
    site.feed(points(10))
    page = visit(site.url, **screen)
    page.get_by_role("button", name=classes[-1]).tap()
    for is_changing in (False, True):
        if is_changing:
            page.locator("#history button").tap()
            expect(page.get_by_text("Changing your answer")).to_be_visible()
        for part in ("#item", "#chooser", "#work .actions"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.locator("#item").bounding_box()["height"] > 150


def test_numbers_and_names_are_not_broken_in_the_middle(start, visit):
    name = "unauthorised_international_transaction"
    site = start(classes=[name, "ok"])
    site.feed(
        [{"id": id, "merchant_category": 1234567.891234, "to": "Wolverhampton"} for id in "ab"]
    )
    site.answer("Konstantina", {"a": name})
    page = visit(site.url, **PHONE)
    shown(page)
    assert page.locator("#work").evaluate(BROKEN_WORDS) == []
    page.get_by_role("link", name="Progress").tap()
    expect(page.get_by_text("Konstantina")).to_be_visible()
    assert page.locator("#progress-view").evaluate(BROKEN_WORDS) == []


def test_a_picture_that_is_slow_or_broken_says_so_and_no_address_is_cut(start, visit):
    with file_host({"/my%20photo%20(1).svg": drawing()}) as host:
        site = start(image_hosts=host.url.removeprefix("http://"))
        paths = {"spaced": "my photo (1).svg", "broken": "gone.png", "slow": "slow.png"}
        links = [f"{host.url}/wiki/Pin_(card)", f"{host.url}/?a[0]=b[1]"]
        note = f"{host.url}/ is down (see {links[0]}), or [{links[1]}]."
        site.feed([{"note": note} | {name: f"{host.url}/{path}" for name, path in paths.items()}])
        page = visit("about:blank")
        held_up = []
        page.route("**/slow.png", lambda route: held_up.append(route))
        page.goto(site.url, wait_until="commit")
        expect(field(page, "spaced").locator("img")).to_be_visible()
        expect(field(page, "broken")).to_contain_text("This picture cannot be shown")
        expect(field(page, "slow")).to_contain_text("Loading the picture")
        expect(field(page, "note").get_by_role("link")).to_have_text([f"{host.url}/", *links])
        held_up[0].abort()


def test_a_chat_is_a_conversation_and_a_mail_its_text_and_no_markup_runs(start, visit):
    with file_host({"/pixel.svg": drawing()}) as host:
        site = start(image_hosts=host.url.removeprefix("http://"))
        mail = (
            f'<html><style>p {{}}</style><script>fetch("{host.url}")</script><p>Lost &amp; found'
            f'<img src="{host.url}/pixel.svg"></p><blockquote>Have a new one</blockquote></html>'
        )
        chat = [
            {"role": "user", "content": [{"type": "text", "text": "Where is <b>it</b>?"}]},
            {"role": "assistant", "content": "On its way", "at": "9:15"},
        ]
        rows = [{"name": "size", "value": "large"}]
        site.feed([{"id": "a", "mail": {"body": mail}, "chat": chat, "options": rows}])
        page = visit(site.url)
        shown(page)
        said = [each.split("\n") for each in page.locator(".message").all_inner_texts()]
        assert said == [["user", "Where is <b>it</b>?"], ["assistant", "On its way", "at", "9:15"]]
        body = page.locator(".prose > dd")
        assert body.inner_text().split("\n") == ["Lost & found", "Earlier messages", "Source"]
        for fold, words in {"Earlier messages": "Have a new one", "Source": mail}.items():
            body.get_by_text(fold).click()
            expect(body).to_contain_text(words)
        press(page, "1")
        settle(page, 1)
        page.reload()
        expect(page.locator("#history .summary")).to_have_text("Where is <b>it</b>? · On its way")
    assert not host.requests
