import json

import typer

from streamal.cli import options


def command(as_json: options.Json = False) -> None:
    """Print the JSON Schema of each message. The output is always JSON."""
    from streamal.messages import Decision, Label, Prediction, Query

    schemas = {
        "example": {"title": "Example", "description": "Any JSON object.", "type": "object"},
        "query": Query.model_json_schema(mode="serialization"),
        "label": Label.model_json_schema(),
        "prediction": Prediction.model_json_schema(),
        "decision": Decision.model_json_schema(),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    typer.echo(json.dumps({name: dialect | schema for name, schema in schemas.items()}, indent=2))
