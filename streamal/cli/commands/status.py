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
        # Asking starts the grading of today's model, which is worth a short wait.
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
    if status["held_labels"]:
        yield "", say("{held_labels:,} more held, as their class is not allowed")
    if llm := status.get("llm"):
        text = "{calls:,} calls, of which {unread:,} named no label; {failures:,} failed attempts"
        yield "LLM", text.format_map(llm)
        yield "", "{input_tokens:,} tokens in and {output_tokens:,} out".format_map(llm)
        if llm["problem"]:
            yield "", f"the latest call failed: {llm['problem']}"
    yield "Dead letters", say("{dead_letters:,}")
    yield "Model", say("{model}, version {model_version}, choosing by {strategy}")
    if status["pinned_version"] is not None:
        yield "", say("predictions come from the pinned version {pinned_version}")
    if classes := status["classes"]:
        yield "Classes", ", ".join(classes[:10]) + (f", … ({len(classes)})" if classes[10:] else "")
    yield from _quality(status)
    if status["drift"]["latest"]:
        drift = status["drift"]["latest"][-1]
        yield "Drift", f"last seen at {drift['at'][:19]}Z, in the {drift['source']}"
    for field in status["fields"]:
        if field["suggestion"]:
            yield "Note", f"{field['name']}: {field['suggestion']}"
    for note in status["notes"]:
        yield "Note", note


def _quality(status: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from streamal.cli.estimates import describe, describe_doubling
    from streamal.learning.tasks.estimates import Estimate

    quality, today = status["quality"], status.get("evaluation")
    served = quality["accuracy"] or quality["mean_absolute_error"]
    is_share = today["is_share"] if today else quality["accuracy"] is not None

    def say(estimate: dict[str, Any]) -> str:
        return describe(Estimate(**estimate), is_share=is_share)

    lines = []
    if today:
        basis = (
            f"at {today['labels']:,} labels, on {today['estimate']['count']:,} unseen audit items"
        )
        lines.append(f"today's model: {say(today['estimate'])}, {basis}")
    elif status.get("evaluating"):
        lines.append("today's model: being graded; ask again soon")
    if served:
        lines.append(f"as served in the past: {say(served)}, from {served['count']:,} audit items")
    if prior := quality.get("prior"):
        lines.append(f"your own model: {say(prior)}, on the same items as served")
    name = ("Accuracy" if is_share else "Mean error") if today or served else "Quality"
    for number, line in enumerate(lines or ["not known until audit items are answered"]):
        yield "" if number else name, line
    if today and (gain := today["doubling_gain"]):
        yield (
            "More labels",
            f"twice as many {describe_doubling(Estimate(**gain), is_share=is_share)}",
        )
