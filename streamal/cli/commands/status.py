import json
import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from streamal.cli import options

UNMATCHED_SHOWN = 1000
EVALUATION_SECONDS, LOOK_SECONDS = 10.0, 0.25


def command(
    url: options.Url = None,
    unmatched: Annotated[
        bool, typer.Option("--unmatched", help="List the labels for ids never asked about.")
    ] = False,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show what a running service has done, and how good its model is."""
    from streamal.cli.client import Client
    from streamal.config.settings import load_settings

    path = f"/v1/labels/unmatched?limit={UNMATCHED_SHOWN}" if unmatched else "/v1/status"
    with Client(load_settings(config), url) as client:
        answer, deadline = client.get(path), time.monotonic() + EVALUATION_SECONDS
        # The grading of today's model is worth a short wait.
        while not unmatched and answer.get("evaluating") and time.monotonic() < deadline:
            time.sleep(LOOK_SECONDS)
            answer = client.get(path)
    if as_json:
        typer.echo(json.dumps(answer, indent=2))
    elif unmatched:
        for label in answer:
            typer.echo(json.dumps(label))
    else:
        for name, text in _lines(answer):
            typer.echo("".join(each if each.isprintable() else " " for each in f"{name:<14}{text}"))


def _lines(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def say(template: str) -> str:
        return template.format_map(status)

    yield "State", "; ".join(status["problems"]) or "ready"
    yield "Examples", say("{examples:,} scored") + f", {status['lag']['examples'] or 0:,} waiting"
    yield "Queries", say("{queries:,}, of which {open_queries:,} are open")
    yield "Budget", say("{budget}: {asked:,} asked of {budget_earned:,.0f} earned by this replica")
    yield "Labels", say("{labels:,}")
    if status["unmatched_labels"]:
        yield "", say("{unmatched_labels:,} more for unknown ids; see `status --unmatched`")
    if status["unmatched_outcomes"]:
        yield "", say("{unmatched_outcomes:,} of those are outcomes whose examples are not kept")
    if status["held_labels"]:
        yield "", say("{held_labels:,} more held, as their class is not allowed")
    yield from _decisions(status)
    yield "Dead letters", say("{dead_letters:,}")
    yield "Model", say("{model}, version {model_version}, choosing by {strategy}")
    if status["pinned_version"] is not None:
        yield "", say("predictions come from the pinned version {pinned_version}")
    if tuning := status.get("fine_tuning"):
        use = "it has a say" if tuning["is_consulted"] else "the frozen encoder serves alone"
        yield "Fine-tuning", f"on {tuning['labels']:,} labels so far; {use}"
        if tuning["problem"]:
            yield "", f"the last round failed: {tuning['problem']}"
    if classes := status["classes"]:
        yield "Classes", ", ".join(classes[:10]) + (f", … ({len(classes)})" if classes[10:] else "")
    yield from _quality(status)
    if novelty := status.get("novelty"):
        warning = "; a new kind of example is appearing" * novelty["is_rising"]
        yield "Novel", f"{novelty['share']:.0%} of the latest examples{warning}"
    if status["drift"]["latest"]:
        drift = status["drift"]["latest"][-1]
        yield "Drift", f"last seen at {drift['at'][:19]}Z, in the {drift['source']}"
    for field in status["fields"]:
        if field["suggestion"]:
            yield "Note", f"{field['name']}: {field['suggestion']}"
    for note in status["notes"]:
        yield "Note", note


def _decisions(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from streamal.cli.estimates import describe
    from streamal.learning.tasks.estimates import Estimate

    if decisions := status.get("decisions"):
        total = sum(decisions["by"].values())
        shares = (f", {count / total:.1%} {name}" for name, count in decisions["by"].items())
        yield "Decisions", f"{total:,} since this replica started{''.join(shares)}"
        yield "", "{waiting:,} examples wait; {corrections:,} corrections".format_map(decisions)
        if audited := decisions["audited"]:
            figure = describe(Estimate(**audited), is_share=status["task"] != "regression")
            name = "mean error" if status["task"] == "regression" else "accuracy"
            yield "", f"{name} without people: {figure}"
    if confidence := status.get("confidence"):
        yield (
            "Confident",
            "{share:.1%}, for an error of at most {max_error:.1%}".format_map(confidence),
        )
        if error := confidence["error"]:
            figure = describe(Estimate(**error), is_share=True)
            yield "", f"audited error: {figure}, measured against {confidence['measured_against']}"
        yield "", confidence["note"]
    if llm := status.get("llm"):
        text = "{calls:,} calls, of which {unread:,} named no label; {failures:,} failed attempts"
        yield "LLM", text.format_map(llm)
        text = "{input_tokens:,} tokens in and {output_tokens:,} out; {waiting:,} calls in line"
        yield "", text.format_map(llm)
        if llm["problem"]:
            yield "", f"the latest call failed: {llm['problem']}"


def _quality(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from streamal.cli.estimates import describe_class, describe_quality
    from streamal.service.status import Status

    parsed = Status.model_validate(status)
    yield from describe_quality(parsed)
    if parsed.class_of_interest:
        for number, line in enumerate(describe_class(parsed.class_of_interest)):
            yield "" if number else "Cut-offs", line
        if parsed.class_cutoff is None:
            yield (
                "",
                "in use: none, as `costs` decide or the audits do not show `min_precision` yet",
            )
        else:
            yield "", f"in use: {parsed.class_cutoff:.3g}"
