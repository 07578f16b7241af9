from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamal.cli import options

if TYPE_CHECKING:
    from streamal.learning.evaluation.current_model import Evaluation

VERDICTS = {
    "better": "The other settings are better.",
    "worse": "The other settings are worse.",
    "unclear": "These labels do not tell the two apart.",
}


def command(
    against: Annotated[
        Path | None,
        typer.Option(
            "--against",
            metavar="SETTINGS.toml",
            help="Also grade a model with these settings changed, on the same labels.",
            show_default=False,
        ),
    ] = None,
    as_json: options.Json = False,
    state_dir: options.StateDir = None,
    config: options.Config = None,
) -> None:
    """Grade today's model on labels that it has not learned from, and show its learning curve.

    Reads the state directory, whether or not the service is running, and changes nothing.
    """
    from streamal.config.settings import load_settings
    from streamal.service.stored import evaluate_stored

    evaluation = evaluate_stored(load_settings(config, state_dir=state_dir), against)
    typer.echo(evaluation.model_dump_json(indent=2) if as_json else "\n".join(_lines(evaluation)))


def _lines(evaluation: "Evaluation") -> Iterator[str]:
    from streamal.cli.estimates import (
        describe,
        describe_basis,
        describe_class,
        describe_difference,
        describe_doubling,
    )

    is_share = evaluation.is_share
    yield f"{evaluation.caption} {describe_basis(evaluation)} (95% intervals)"
    yield f"  Today's model   {describe(evaluation.estimate, is_share=is_share)}"
    if other := evaluation.against:
        yield f"  Other settings  {describe(other.estimate, is_share=is_share)}"
        yield f"  Difference      {describe_difference(other.difference, is_share=is_share)}"
        yield VERDICTS[other.verdict]
    if evaluation.graded_on == "labels":
        yield "Too few audit items have an answer. Other labels need not be like the stream."
    if evaluation.curve:
        yield "\nLearning curve"
    for point in evaluation.curve:
        yield f"  {point.labels:>7,} labels  {describe(point, is_share=is_share)}"
    yield f"More labels: {describe_doubling(evaluation)}."
    if evaluation.class_of_interest:
        yield "\nCut-offs " + "\n".join(describe_class(evaluation.class_of_interest))
