"""What time alone does to a service."""

from tests.service.helpers import body, examples, stored_records


def test_a_query_expires_and_is_purged_by_the_clock_that_is_given(start, clock):
    service = start(clock=clock, query_ttl="1d", purge_after="2d")
    service.ask(body(examples(3)))
    assert [abs(each.asked_at - clock.now) < 60 for each in service.queue()] == [True] * 3

    clock.advance(86_401)
    service.settle()
    assert (service.status().open_queries, service.status().queries) == (0, 3)

    for _ in range(2):
        clock.advance(2 * 86_400)
        service.settle()
    assert service.status().queries == stored_records(service.settings.state_dir, "queries") == 0
