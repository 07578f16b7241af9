"""Progress shows the figures that the service has, or why it has none."""

from playwright.sync_api import expect

from tests.support import wait_until
from tests.web.harness import points, truth
from tests.web.pages import poll

QUESTIONS = [
    "How good is the model today?",
    "How much does it decide alone?",
    "Are more labels worth it?",
    "What is new?",
]


def figure(card):
    return float(card.locator(".headline b").first.inner_text().strip("%"))


def test_todays_model_is_shown_apart_from_what_was_served(start, visit):
    site = start(audit_share=1, max_error="20%")
    page = visit(f"{site.url}/#progress")
    expect(page.locator("#quality")).to_contain_text("No figure, as")
    assert page.locator("#progress-view h2").all_inner_texts()[:4] == QUESTIONS

    # The first model has it the wrong way round, and its labels are then taken back.
    backwards = [each | {"x": 99 - each["x"]} for each in points(20, 900)]
    site.teach(backwards, lambda each: truth({"x": 99 - each["x"]}))
    site.feed(points(80))
    site.post("/v1/forget", {"ids": [each["id"] for each in backwards]})
    site.answer("a", {each["id"]: truth(each) for each in points(80)})
    wait_until(lambda: (site.status()["evaluation"] or {}).get("curve"))
    poll(page)
    expect(page.get_by_role("img", name="Learning curve")).to_contain_text("80 labels")
    assert figure(page.locator("#quality")) > 90
    served = site.status()["quality"]["accuracy"]["value"]
    assert served < 0.2
    expect(page.locator("#quality .hint")).to_contain_text(f"included: {int(100 * served)}")
    expect(page.locator("#curve")).to_contain_text("expected from 80 more labels")
    assert figure(page.locator("#deciding")) == 100 * site.status()["confidence"]["share"]
    expect(page.locator("#spend")).to_contain_text("80asked of 80 allowed for 80 examples")


def test_figures_that_are_first_wanted_in_an_outage_do_not_seem_to_be_on_their_way(start, visit):
    page = visit(start().url)
    expect(page.get_by_role("heading", name="Nothing to label")).to_be_visible()
    page.route("**/v1/**", lambda route: route.abort())
    page.get_by_role("link", name="Progress").click()
    expect(page.locator("#progress-state")).to_contain_text("could not be loaded")
