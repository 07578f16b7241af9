"""streamal with a bug put in: it commits what it has polled before any result is confirmed."""

from contextlib import suppress

from kafka import KafkaConsumer
from kafka.errors import KafkaError

from streamal.cli import main

poll = KafkaConsumer.poll


def poll_and_commit(consumer, *args, **kwargs):
    records = poll(consumer, *args, **kwargs)
    if records and consumer.subscription():
        with suppress(KafkaError):
            consumer.commit(timeout_ms=3000)
    return records


if __name__ == "__main__":
    KafkaConsumer.poll = poll_and_commit
    main()
