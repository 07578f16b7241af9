"""Chooses the log that the settings name."""

import time
from contextlib import closing

from streamal.config.log import LogSettings
from streamal.errors import SettingsError
from streamal.storage.log.base import Clock, Log, Record
from streamal.storage.log.embedded import EmbeddedLog


def open_log(settings: LogSettings, clock: Clock = time.time) -> Log:
    """The embedded log may be opened only by the process that holds the state directory."""
    if settings.brokers:
        from streamal.storage.log.kafka.log import KafkaLog

        return KafkaLog(settings)
    if settings.require_brokers:
        raise SettingsError("require_brokers is set, but no brokers are: set STREAMAL_BROKERS")
    return EmbeddedLog(settings, clock)


def recent_examples(settings: LogSettings, count: int) -> list[Record]:
    """The last records of a Kafka examples topic. Creates and commits nothing."""
    if not settings.brokers:
        raise SettingsError("reading a topic needs --brokers")
    with closing(open_log(settings)) as log:
        return log.latest_examples(count)
