"""Settings for how fields become features."""

from typing import Annotated, Literal

from pydantic import Field

from streamal.config.base import AsTable, Names, Section

FieldType = Literal["number", "category", "text", "tags", "time"]


class FieldSettings(Section):
    id_field: str = Field(
        "id", min_length=1, description="The path of an example's id, such as `order.id`"
    )
    label_field: str = Field(
        "label", min_length=1, description="The field that holds a label; never a feature"
    )
    include_fields: Names = Field(
        (),
        description="If set, the only fields kept beside the id, shown and encoded ones",
    )
    exclude_fields: Names = Field(
        (),
        description="Fields, at any depth, that are dropped before anything is learned or stored",
    )
    show_fields: Names = Field((), description="Fields that labelers see and the model does not")
    prior_field: str | None = Field(
        None, description="The field with your own model's class, probabilities or value"
    )
    field_types: Annotated[dict[str, FieldType], AsTable] = Field(
        {},
        description="Overrides the inferred types, as in `mcc=category`: "
        "`number`, `category`, `text`, `tags`, or `time` (hour and weekday)",
    )
    text_encoder: str | None = Field(
        None, description="A hub name or a folder of a sentence encoder, for text fields"
    )
    text_prefix: str | None = Field(
        None,
        description="Goes before each embedded text, as e5's `query: `; else the model's prompt",
    )
    fine_tune: bool = Field(
        False, description="Fine-tunes the `text_encoder` on the labels; needs the extra `tune`"
    )
    field_encoders: Annotated[dict[str, str], AsTable] = Field(
        {},
        description="Your functions from a list of a field's values to vectors, "
        "as in `photo=pictures:embed`",
    )
