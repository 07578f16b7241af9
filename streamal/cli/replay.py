"""Running a simulation over a file, and reporting it."""

import json
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from rich.table import Column, Table

from streamal.config.settings import Settings
from streamal.errors import InputError
from streamal.inputs.cells import label_column
from streamal.inputs.documents import listing
from streamal.inputs.files import batches, read_rows
from streamal.learning.evaluation.cascade import CascadeSimulation
from streamal.learning.evaluation.simulation import Scorecard, Simulation
from streamal.learning.features.kinds import BOOKKEEPING
from streamal.learning.features.roles import Role
from streamal.messages import Example
from streamal.terminal import plain_console, progress_bars

ROWS_A_STEP = 1000
BYTES_A_STEP = 16_000_000
CLASSES_SHOWN = 20
FIGURES = {
    "labels": ("Labels asked for", "{:,}"),
    "micro_f1": ("Micro F1", "{:.2%}"),
    "macro_f1": ("Macro F1", "{:.2%}"),
    "accuracy": ("Accuracy", "{:.2%}"),
    "balanced_accuracy": ("Balanced accuracy", "{:.2%}"),
    "confident_share": ("Confident", "{:.2%}"),
    "confident_error": ("Error where confident", "{:.2%}"),
    "mae": ("Mean absolute error", "{:,.6g}"),
    "rmse": ("Root mean squared error", "{:,.6g}"),
}


def replay(
    file: Path,
    settings: Settings,
    machine_column: str | None,
    *,
    delay: int,
    limit: int | None,
    as_json: bool,
    plot: Path | None,
) -> None:
    if plot is not None:
        from streamal.cli.curves import draw_curves  # fails before the work, without Matplotlib
    cascade = CascadeSimulation(settings, delay, machine_column) if machine_column else None
    chosen = cascade or Simulation(settings, delay)
    name = chosen.learner.strategy.name
    simulations = {name: chosen}
    if not (as_json or cascade) and name != "random":
        simulations["random"] = Simulation(settings, delay, strategy="random", threshold="quantile")
    notes = _feed(file, settings, limit, list(simulations.values()), machine_column)
    if not chosen.scorecard.total.graded:
        _print_notes(notes)
        raise InputError(f"{file} has no row with a label in the column {settings.label_field!r}")
    decisions = {"decisions": cascade.decisions()} if cascade else {}
    scorecards = {name: each.scorecard for name, each in simulations.items()}
    title = f"{file.name}: {chosen.scorecard.total.rows:,} rows, a budget of {settings.budget}"
    if as_json:
        stats = chosen.learner.stats
        setup = {"budget": str(settings.budget), "model": settings.model, "strategy": name}
        faults = {"model_failures": stats.model_failures + stats.labels_set_aside}
        print(json.dumps(chosen.scorecard.summary() | faults | setup | decisions))
    else:
        _show(title, scorecards)
        for figures in decisions.values():
            _show_decisions(figures)
    _print_notes(notes + _advice(chosen))
    if plot is not None:
        draw_curves(scorecards, title, plot)


def _feed(
    file: Path,
    settings: Settings,
    limit: int | None,
    simulations: list[Simulation],
    machine_column: str | None,
) -> list[str]:
    """Gives the notes on the file."""
    notes: list[str] = []
    with progress_bars() as progress:
        task, rows_done = progress.add_task("Replaying", total=None), 0

        def on_progress(done: int, size: int | None) -> None:
            share = max(done / size if size else 0, rows_done / limit if limit else 0)
            progress.update(task, completed=share, total=1 if size or limit else None)

        rows = read_rows(
            file, settings, require_label=True, on_progress=on_progress, on_note=notes.append
        )
        with closing(rows):
            for step in batches(islice(rows, limit), ROWS_A_STEP, BYTES_A_STEP, lambda row: row):
                if machine_column and settings.task == "multilabel":
                    _split_cells(step, machine_column, settings)
                for simulation in simulations:
                    simulation.run(step)
                rows_done += len(step)
    return notes


def _split_cells(rows: list[Example], name: str, settings: Settings) -> None:
    """A machine's cell holds several classes in the same ways as a label's."""
    rows = [row for row in rows if isinstance(row.get(name), str)]
    cells = [row[name] for row in rows]
    labels = label_column(name, cells, settings, print).read(cells, range(len(cells)))
    for row, label in zip(rows, labels, strict=True):
        row[name] = label


def _show(title: str, scorecards: dict[str, Scorecard]) -> None:
    console = plain_console()
    summaries = [scorecard.summary() for scorecard in scorecards.values()]
    table = Table("", *(Column(name, justify="right") for name in scorecards), box=None)
    for key, (caption, form) in FIGURES.items():
        if key in summaries[0]:
            values = (summary[key] for summary in summaries)
            table.add_row(caption, *("-" if each is None else form.format(each) for each in values))
    console.print(title, "", table, sep="\n")
    if classes := list(summaries[0].get("classes", {}).items()):
        headings = (
            Column(name, justify="right") for name in ("Rows", "Labels", "Precision", "Recall")
        )
        table = Table("Class", *headings, box=None)
        # The rarest classes are the ones that overall accuracy hides.
        shown = classes[-CLASSES_SHOWN:]
        for name, each in shown:
            shares = (
                "-" if each[key] is None else f"{each[key]:.1%}" for key in ("precision", "recall")
            )
            table.add_row(name, f"{each['rows']:,}", f"{each['labels']:,}", *shares)
        console.print("", table, sep="\n")
        if len(shown) < len(classes):
            console.print(f"These are the rarest of {len(classes)} classes; --json lists them all.")


def _show_decisions(figures: dict[str, Any]) -> None:
    table = Table("Decisions", Column("", justify="right"), box=None)
    for key, (caption, form) in FIGURES.items():
        if figures.get(key) is not None:
            table.add_row(caption, form.format(figures[key]))
    for name, share in figures["shares"].items():
        table.add_row(f"By {name}", f"{share:.1%}")
    table.add_row("Calls", f"{figures['calls']:,}")
    plain_console().print("", table, sep="\n")


def _advice(simulation: Simulation) -> list[str]:
    fields = simulation.learner.fields()
    notes = [f"{field.name}: {field.suggestion}" for field in fields if field.suggestion]
    chosen = {role.value for role in Role}
    dropped = [each for each in fields if not each.used and each.why not in chosen]
    if names := [f"{each.name} ({each.type})" for each in dropped if each.type in BOOKKEEPING]:
        notes.append(f"not used: {listing(names)}; to use one, give it a type in field_types")
    notes += simulation.learner.notes()
    stats = simulation.learner.stats
    if stats.model_failures or stats.labels_set_aside:
        notes.append(
            f"the model failed on {stats.model_failures} rows and {stats.labels_set_aside} labels"
        )
    return notes


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        plain_console(stderr=True, soft_wrap=True).print(f"Note: {note}")
