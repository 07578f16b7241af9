"""What is new, search, reasons and the classes, on the page."""

import random

from playwright.sync_api import expect

from streamal.messages import NONE_OF_THESE
from tests.web.harness import TOKENS, points
from tests.web.pages import PHONE, answer, poll, press, settle, shown, sign_in

TOPICS = {
    "card": "my card was lost stolen blocked swallowed declined wallet",
    "cash": "cash machine gave wrong notes withdrawal short banknotes",
    "crypto": "buy bitcoin ethereum coins trading exchange tokens mining",
    "age": "how old must children be for opening youngest limit",
}


def tickets(topic, count, start=0):
    draw = random.Random(f"{topic}{start}").sample
    return [
        {"id": f"{topic}{n}", "text": " ".join([topic, *draw(TOPICS[topic].split(), 5)])}
        for n in range(start, start + count)
    ]


def with_tickets(site):
    site.teach(tickets("card", 30) + tickets("cash", 30), lambda each: each["text"].split()[0])
    return site


def submit(page, text, action):
    page.get_by_role("dialog").get_by_role("combobox").fill(text)
    page.get_by_role("dialog").get_by_role("button", name=action).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_none_of_these_becomes_a_class_that_labelers_get_and_that_can_be_undone(start, visit):
    site = with_tickets(start(classes="card,cash"))
    site.feed(tickets("crypto", 6))
    labeler = visit(site.url)
    noted = answer(labeler, "-about coins\n")
    settle(labeler, 1)
    assert (site.label_of(noted), site.item(noted).answer.note) == (NONE_OF_THESE, "about coins")
    expect(labeler.locator(".choice span")).to_have_text(["card", "cash"])

    page = visit(f"{site.url}/#new", **PHONE)
    group = page.locator(".group-card", has_text="about coins")
    expect(group).to_contain_text("1 answered “none of these”")
    members = group.get_by_role("listitem").count()
    assert page.locator("html").evaluate("each => each.scrollWidth <= each.clientWidth")
    group.get_by_role("button", name="Label…").tap()
    submit(page, "crypto", "Add the class")
    expect(page.locator("#outcome")).to_contain_text(f"labelled {members} example")
    assert site.label_of(noted) == "crypto"
    poll(labeler)
    expect(labeler.locator(".choice span")).to_have_text(["card", "cash", "crypto"])

    page.get_by_role("link", name="Classes").tap()
    page.get_by_role("row", name="cash 30").get_by_role("button", name="Rename").tap()
    page.get_by_label("New name").fill("Card")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("'card' is a class already")
    submit(page, "money", "Rename")
    page.locator("li", has_text="Added “crypto”").get_by_role("button", name="Undo").tap()
    page.get_by_role("dialog").get_by_role("button", name="Undo").tap()
    expect(page.locator("#explored tbody th")).to_have_text(["card", "money"])
    assert site.label_of(noted) == NONE_OF_THESE


def test_hits_are_filtered_queued_split_off_and_dropped_when_erased(start, visit):
    site = with_tickets(start(classes="card,cash", budget=0))
    site.feed(tickets("crypto", 3))
    page = visit(f"{site.url}/#search")
    rows = page.locator(".examples li")
    page.get_by_label("Words").fill("crypto")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(3)
    site.post("/v1/forget", {"ids": ["crypto0"]})
    expect(rows).to_have_count(2)
    rows.first.locator("summary").click()
    page.get_by_role("button", name="Why this prediction?").click()
    expect(page.locator("#reasons")).to_contain_text("Today’s model predicts")
    page.keyboard.press("Escape")
    page.get_by_label("Pick all").check()
    for _ in range(2):
        page.get_by_role("button", name="Queue").last.click()
    expect(page.locator("#open-count")).to_have_text("2")

    page.get_by_role("link", name="Classes").click()
    page.get_by_role("row", name="card 30").get_by_role("button", name="Split").click()
    expect(rows).to_have_count(30)
    page.get_by_label("Words").fill("stolen")
    page.keyboard.press("Enter")
    stolen = [each["id"] for each in tickets("card", 30) if "stolen" in each["text"]]
    expect(rows).to_have_count(len(stolen))
    page.get_by_label("Pick all").check()
    page.get_by_role("button", name="Label…").click()
    submit(page, "theft", "Split off from card")
    assert {(each.label, each.is_sampled) for each in site.service.items(stolen)} == {
        ("theft", False)
    }
    expect(rows).to_have_count(0)
    page.get_by_label("Class", exact=True).select_option("theft")
    rows.first.get_by_role("checkbox").check()
    page.get_by_role("button", name="Label…").click()
    submit(page, "Cash", "Label")
    expect(page.locator("#outcome")).to_have_text("You have labelled 1 example.")
    expect(rows).to_have_count(len(stolen) - 1)


def test_a_labeler_gets_reasons_only_with_a_guess_and_no_admins_view(start, visit):
    site = start(tokens=TOKENS, show_guess=True, audit_share=0.3)
    site.teach(points(30, 900))
    site.feed(points(12))
    page = visit(f"{site.url}/#search")
    sign_in(page)
    shown(page)
    expect(page.get_by_role("link", name="Explore")).to_be_hidden()
    offered = {}
    for _ in range(12):
        offered[shown(page)] = page.get_by_role("button", name="Why?").is_visible()
        if offered[shown(page)] and sum(offered.values()) == 1:
            page.get_by_role("button", name="Why?").click()
            expect(page.locator("#reasons tbody th").first).to_have_text("x")
            expect(page.locator("#reasons table").last.locator("tbody tr")).to_have_count(5)
            page.keyboard.press("Escape")
        press(page, "ArrowRight")
    audits = [id for id in offered if site.item(id).query.audit]
    assert (any(offered.values()), {offered[id] for id in audits}) == (True, {False})


def test_a_field_that_says_nothing_does_not_decide_the_groups(start):
    def with_channels(rows):
        """And with many words that any message may have, as in real text."""
        draw, words = (
            random.Random(0).sample,
            [f"{a}{b}{c}s" for a in "bdfgk" for b in "aeiou" for c in "lmnprt"],
        )
        return [
            each
            | {
                "text": " ".join([each["text"], *draw(words, 25)]),
                "channel": ["app", "mail"][n % 2],
            }
            for n, each in enumerate(rows)
        ]

    site = start(classes="card,cash")
    known = with_channels(tickets("card", 30) + tickets("cash", 30))
    site.teach(known, lambda each: each["text"].split()[0])
    site.teach(with_channels(tickets("crypto", 10) + tickets("age", 10)), lambda _: NONE_OF_THESE)
    topics = [{id.rstrip("0123456789") for id in each["ids"]} for each in site.get("/v1/new")]
    assert sorted(map(sorted, topics)) == [["age"], ["crypto"]]
