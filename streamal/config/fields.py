"""Settings for how fields become features."""

from pydantic import Field

from streamal.config.base import Section


class FieldSettings(Section):
    id_field: str = Field("id", description="The field that holds an example's id")
    label_field: str = Field("label", description="The field that holds a label; never a feature")
    text_encoder: str | None = Field(
        None, description="A hub name or a folder of a sentence encoder, for text fields"
    )
