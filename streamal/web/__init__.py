"""The HTTP API and the labeling page."""

from streamal.web.server import serve

__all__ = ["serve"]
