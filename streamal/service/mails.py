"""The text of an example's mails and web pages, for a labeler to read in their place."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from streamal.learning.features.texts import read_text

_LAYOUT = re.compile(r"<(?:!doctype|html|body|div|p|br|table|li|blockquote)[\s/>]", re.IGNORECASE)
"""A text with only other tags is more likely about markup than written in it."""


class WithTexts(BaseModel):
    """A reply with an `example`. If that holds mails, it gains `texts`: {path, text, quoted}."""

    @model_serializer(mode="wrap")
    def _add_texts(self, serialise: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return type would take the place of the fields in the OpenAPI schema.
        reply = serialise(self)
        texts = list(_texts(reply.get("example"), ()))
        return reply | {"texts": texts} if texts else reply


def _texts(value: Any, path: tuple[str | int, ...]) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(inner, int | float):
                yield from _texts(inner, (*path, key))
    elif isinstance(value, str) and not value.startswith(("data:", "http://", "https://")):
        text, quoted, markup = read_text(value)
        if _LAYOUT.search(markup) if markup else text.split() != value.split():
            yield {"path": path, "text": text, "quoted": quoted}
