"""The two demos: one to watch, and one to take part in."""

import math
import time
from itertools import islice

from river import datasets

from streamal.cli.demo import tickets
from streamal.cli.demo.stage import Row, open_stage
from streamal.messages import Label

WATCH_SECONDS = 15
ROWS_A_STEP = 20
QUEUE_DEPTH = 25
"""For a person, the stream pauses while this many items wait."""
PAUSE_SECONDS = 0.2
SETTINGS = {"budget": "10%", "audit_share": 0.2}
"""Twice the usual share of audits gives the page a curve to draw within a short run."""


def watch(port: int | None, seconds: float | None) -> None:
    rows: list[Row] = [
        ({"id": f"segment-{number}"} | {str(name): value for name, value in x.items()}, y)
        for number, (x, y) in enumerate(datasets.ImageSegments())
    ]
    truths = {example["id"]: truth for example, truth in rows}
    classes = sorted(set(truths.values()))
    pause = (WATCH_SECONDS if seconds is None else seconds) * ROWS_A_STEP / len(rows)
    with open_stage(port, classes=classes, **SETTINGS) as stage, stage.running():
        service = stage.service
        stage.console.print(
            f"Streaming River's ImageSegments: {len(rows):,} image patches in {len(classes)} "
            "classes.\nThe service may ask about 10% of them, and a simulated labeler answers.\n"
            f"Watch at {stage.url}/#progress or label yourself with `streamal demo --label`.\n"
        )
        started = time.monotonic()
        for step, start in enumerate(range(0, len(rows), ROWS_A_STEP), 1):
            stage.feed(part := rows[start : start + ROWS_A_STEP])
            while service.status().examples < start + len(part):
                service.wait(0.005)
            asked = [query.id for query in service.queue(len(rows))]
            service.submit_labels(
                [Label(id=id, label=truths[id], labeler="simulated") for id in asked]
            )
            stage.show_progress()
            time.sleep(max(started + step * pause - time.monotonic(), 0))


def take_part(port: int | None, seconds: float | None) -> None:
    rows = tickets.generate(seed=0)
    task = {"classes": tickets.TEAMS, "guidelines": tickets.GUIDELINES, "show_guess": True}
    with open_stage(port, **task, **SETTINGS) as stage, stage.running():
        stage.console.print(
            "Made-up support tickets are coming in. Send each to its team, and the model learns.\n"
            f"Label at {stage.url}/ and stop with Ctrl-C.\n"
        )
        ends_at = time.monotonic() + (math.inf if seconds is None else seconds)
        while time.monotonic() < ends_at:
            if stage.service.status().open_queries < QUEUE_DEPTH:
                stage.feed(list(islice(rows, 2 * ROWS_A_STEP)))
            stage.show_progress()
            stage.service.wait(PAUSE_SECONDS)
