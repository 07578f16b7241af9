"""Settings for the log: brokers, topics and the state directory."""

from streamal.config.base import Section


class LogSettings(Section):
    pass
