"""Two labelers' pages, each on its own replica, over a real broker."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.service.helpers import Topics
from tests.support import Cluster, wait_until
from tests.web.harness import Site, points
from tests.web.pages import poll, press, settle, shown


@pytest.fixture(scope="module")
def broker():
    with Cluster() as cluster:  # not the shared one, since it is frozen
        yield cluster


@pytest.fixture
def replicas(broker, unique, tmp_path):
    with ExitStack() as sites:

        def start(**settings):
            settings |= Topics(broker.brokers, unique).settings
            return [sites.enter_context(Site(tmp_path / name, **settings)) for name in "ab"]

        yield start


def ask(sites, examples):
    sites[0].post("/v1/queries", examples)
    wait_until(lambda: all(site.item(each["id"]) for site in sites for each in examples))


def test_leases_and_an_outage(replicas, broker, visit):
    sites = replicas(broker_timeout=5)
    assert len({site.get("/v1/desk")["deployment"] for site in sites}) == 1
    ask(sites, points(1))
    first, second = visit(sites[0].url, "first"), visit(sites[1].url, "second")
    assert shown(first) == shown(second) == "p0"  # each replica has its own leases
    assert not sites[0].deal("third")["items"]

    broker.nodes[0].freeze()
    try:
        first.keyboard.press("1")
        expect(first.get_by_text("Not confirmed", exact=True)).to_be_visible()
    finally:
        broker.nodes[0].resume()
    settle(first, 1)
    expect(second.get_by_text("first has answered this item")).to_be_visible()
    assert [site.label_of("p0") for site in sites] == ["low", "low"]


def test_spend_agreement_and_a_retraction(replicas, visit):
    sites = replicas(budget="500/hour", second_opinion_share=1)
    ask(sites, points(4))
    first = visit(sites[0].url, "first")
    answered = [press(first, "1") for _ in range(4)]
    settle(first, 4)
    wait_until(lambda: all(map(sites[1].label_of, answered)))
    second = visit(sites[1].url, "second")
    for key in "1112":
        press(second, key)
    settle(second, 4)

    first.get_by_role("link", name="Progress").click()
    expect(first.get_by_role("row", name="second 4 4 75%")).to_be_visible()
    expect(first.locator("#spend")).to_contain_text("of 500 allowed")
    expect(first.locator("#spend")).to_contain_text("4 asked4 answered")
    spends = [site.get("/v1/desk/progress")["spend"] for site in sites]
    assert spends[0] == spends[1]

    assert sites[0].post("/v1/retract", {"labeler": "second"}) == {"retracted": 4}
    poll(second)
    settle(second, 0)
    assert {site.label_of(id) for site in sites for id in answered} == {"low"}


def test_a_change_of_classes_reaches_the_other_replica_and_is_undone_there(replicas):
    first, second = replicas()
    ask([first, second], points(2))
    first.answer("a", {"p0": "low", "p1": "low"})
    first.post("/v1/classes", {"action": "split", "name": "low", "to": "tiny", "ids": ["p0"]})
    wait_until(lambda: second.label_of("p0") == "tiny")
    assert second.get("/v1/desk")["classes"] == ["low", "high", "tiny"]
    second.post("/v1/classes/undo", {})
    wait_until(lambda: first.get("/v1/desk")["classes"] == ["low", "high"])
    assert first.label_of("p0") == "low"
