"""The HTTP API and the labeling page."""

from streamal.web.app import serve

__all__ = ["serve"]
