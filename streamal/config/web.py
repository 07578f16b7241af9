"""Settings for the HTTP API and the labeling page."""

from streamal.config.base import Section


class WebSettings(Section):
    pass
