"""See `models.priors.field`."""

from streamal.learning.models.priors.field import FieldReader, discover_classes

__all__ = ["FieldReader", "discover_classes"]
