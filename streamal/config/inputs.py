"""Settings for how records and files are read."""

from streamal.config.base import Section


class InputSettings(Section):
    pass
