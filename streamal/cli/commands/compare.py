from typing import Annotated

import typer

from streamal.cli import options
from streamal.errors import SettingsError

MODEL = "A file from `streamal save`, or prior_field for the model in that field."
VERDICTS = {
    "better": "The new model is better.",
    "worse": "The new model is worse.",
    "unclear": "These labels do not tell the two apart.",
}


def command(
    old: Annotated[str, typer.Argument(metavar="OLD", help=MODEL)],
    new: Annotated[str, typer.Argument(metavar="NEW", help=MODEL)],
    url: options.Url = None,
    state_dir: options.StateDir = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Grade two models on labels that neither has learned. Exits with 0 only if NEW is better.

    The labels are the running service's. With --state-dir, they are that ledger's instead.
    """
    from streamal.cli.client import Client
    from streamal.cli.estimates import describe_promotion
    from streamal.config.settings import load_settings
    from streamal.learning.evaluation.comparison import Evidence, compare
    from streamal.service.stored import stored_evidence

    if url and state_dir:
        raise SettingsError("give --url or --state-dir, not both")
    settings = load_settings(config, state_dir=state_dir)
    if state_dir:
        evidence = stored_evidence(settings)
    else:
        with Client(settings, url) as client:
            evidence = Evidence.model_validate(client.get("/v1/labels/evidence"))
    result = compare(old, new, evidence, settings.field_encoders)
    text = f"{describe_promotion(result)}\n{VERDICTS[result.verdict]}"
    typer.echo(result.model_dump_json() if as_json else text)
    if result.verdict != "better":
        raise typer.Exit(1)
