"""Settings for how records and files are read, and how their fields become features."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr, field_validator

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


class InputSettings(FieldSettings):
    id_from: str = Field(
        "field",
        description="Where a record's id is: `field` (see `id_field`), `key` or `header:NAME`",
    )
    payload_path: str | None = Field(
        None, description="The path of the example, or a list of them, inside each record"
    )
    decimal_fields: Annotated[dict[str, Annotated[int, Field(ge=0, le=38)]], AsTable] = Field(
        {}, description="The scales of base64 decimals that come with no schema, as in `amount=2`"
    )
    schema_registry_url: SecretStr | None = Field(
        None, description="A Schema Registry, for Avro and Protobuf. May hold `user:password@`"
    )
    max_record_bytes: int = Field(1_000_000, ge=100, description="Larger records are refused")
    max_refused_share: float = Field(
        0.95,
        gt=0,
        le=1,
        description="Consuming stops when more of the recent records than this are refused; "
        "1 never stops",
    )
    no_label: Names = Field((), description="Values that mean no label in a file, such as `-1`")
    file_encoding: str = Field("utf-8-sig", description="The encoding of text files")
    decimal_mark: Literal[".", ","] | None = Field(
        None, description="The decimal mark in CSV files. If not set, it is inferred"
    )

    @field_validator("id_from")
    @classmethod
    def _known_place(cls, place: str) -> str:
        kind, _, name = place.partition(":")
        if place not in ("field", "key") and not (kind == "header" and name):
            raise ValueError("expected field, key or header:NAME")
        return place

    @field_validator("schema_registry_url")
    @classmethod
    def _web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("expected an address that starts with http:// or https://")
        return url

    @field_validator("file_encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding such as cp1252 or utf-16") from None
        return name
