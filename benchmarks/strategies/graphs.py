"""The experiment of Miller, Li and Bertozzi (2020): three graph models by six acquisitions.

    python -m benchmarks.strategies.graphs DATA_FOLDER [--starts 3] [--figures FOLDER | --brief]

DATA_FOLDER holds mnist5k.csv.gz. graphlearning (which needs annoy) runs beside it, from the same
matrices and first labels. Times are CPU seconds from the matrix to the last prediction.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import graphlearning as gl
import matplotlib.pyplot as plt
import numpy as np

from streamal.config.learner import LearnerSettings
from streamal.config.strategy import GraphParams
from streamal.learning.features.matrix import FeatureMatrix
from streamal.learning.models.acquisition import AcquisitionInput
from streamal.learning.models.graph.field import PRIORS, GaussianField
from streamal.learning.models.graph.model import REFERENCES, GraphLayout
from streamal.learning.offline.rank import shortlist
from streamal.learning.strategies import all_strategies
from streamal.learning.strategies.base import best_first

ACQUISITIONS = (
    "model_change",
    "error_reduction",
    "v_optimality",
    "sigma_optimality",
    "margin",
    "random",
)
STRATEGIES = all_strategies(LearnerSettings())
PEER = "graphlearning"
PEER_ACQUISITIONS = ("model_change_var_opt", "unc_sampling")
FIRST_LABELS = 10
CANDIDATES = 256


class Task(NamedTuple):
    points: np.ndarray
    classes: np.ndarray
    first: np.ndarray
    queries: int


class Run(NamedTuple):
    accuracies: list[float]
    """On the rows that have no label, before the first query and after each."""
    asked: list[int]
    seconds: float


def task_of(points, classes, queries, rng) -> Task:
    first = [rng.choice(np.flatnonzero(classes == k), FIRST_LABELS // 2, False) for k in (0, 1)]
    return Task(points, classes, np.concatenate(first), queries)


def checkerboard(seed: int) -> Task:
    rng = np.random.default_rng(seed)
    points = rng.random((2000, 2))
    return task_of(points, (points * 4).astype(int).sum(axis=1) % 2, 200, rng)


def ours(task: Task, model: str, acquisition: str, seed: int) -> Iterator[tuple[list, np.ndarray]]:
    """Yield the labelled rows and the predictions, before the first query and after each."""
    rng, prior, strategy = np.random.default_rng(seed), PRIORS[model], STRATEGIES[acquisition]
    rows = FeatureMatrix.of(task.points, np.empty((len(task.points), 0), int))
    spectral = GraphLayout.fit(rows, prior, GraphParams(), rng)(rows)
    labelled, field = task.first.tolist(), None
    while True:
        field = GaussianField(
            prior, spectral.take(np.array(labelled)), task.classes[labelled], 2, field
        )
        batch = AcquisitionInput(len(spectral), field.readout(spectral))
        yield labelled, batch.distribution.probabilities.argmax(axis=1)
        pool = np.delete(np.arange(len(spectral)), labelled)
        pool = pool[shortlist((strategy.screen or strategy.score)(batch)[pool], CANDIDATES, rng)]
        candidates = spectral.take(pool)
        batch = AcquisitionInput(len(pool), field.readout(candidates))
        if strategy.screen:
            references = spectral.take(rng.permutation(len(spectral))[:REFERENCES])
            batch.posterior = field.posterior(candidates, references, spectral.take(slice(0)))
        labelled.append(pool[next(best_first(strategy, batch, rng))[0]])


def theirs(task: Task, acquisition: str) -> Iterator[tuple[list, np.ndarray]]:
    """Laplace learning on the 10-neighbour graph, with 50 eigenvectors for the covariance."""
    model, options = gl.ssl.laplace(gl.weightmatrix.knn(task.points, 10)), {}
    if acquisition != "unc_sampling":
        values, vectors = model.graph.eigen_decomp(normalization="normalized", k=50)
        options = {"C": np.diag(1 / (values + 1e-11)), "V": vectors}
    score = getattr(gl.active_learning, acquisition)
    learner = gl.active_learning.active_learner(
        model, score, task.first, task.classes[task.first], **options
    )
    while True:
        yield learner.labeled_ind.tolist(), model.predict()
        query = learner.select_queries()
        learner.update(query, task.classes[query])


def run(task: Task, model: str, acquisition: str, seed: int) -> Run:
    steps = theirs(task, acquisition) if model == PEER else ours(task, model, acquisition, seed)
    start, accuracies = time.process_time(), []
    for _ in range(task.queries + 1):
        labelled, predictions = next(steps)
        accuracies.append(np.delete(predictions == task.classes, labelled).mean())
    return Run(accuracies, labelled[FIRST_LABELS:], time.process_time() - start)


def draw_curves(results: dict, path: Path) -> None:
    figure, rows = plt.subplots(2, 3, figsize=(12, 7), sharey="row", layout="constrained")
    for panels, (name, runs) in zip(rows, results.items(), strict=True):
        curves = {key: np.mean([each.accuracies for each in runs[key]], axis=0) for key in runs}
        peer = max((curves[PEER, each] for each in PEER_ACQUISITIONS), key=lambda curve: curve[-1])
        labels = FIRST_LABELS + np.arange(len(peer))
        for panel, model in zip(panels, PRIORS, strict=True):
            for acquisition in ACQUISITIONS:
                panel.plot(labels, curves[model, acquisition], label=acquisition, linewidth=1.2)
            panel.plot(labels, peer, "k:", label=f"{PEER}'s best")
            panel.set(title=f"{name}, {model}", xlabel="labels")
        panels[0].set(ylabel="accuracy", ylim=(0.5 if name == "checkerboard" else 0.65, 1))
    rows[1][2].legend(loc="lower right")
    figure.savefig(path, dpi=80)


def draw_picks(task: Task, runs: dict, path: Path) -> None:
    figure, rows = plt.subplots(3, 6, figsize=(12, 6.4), layout="constrained")
    for panels, model in zip(rows, PRIORS, strict=True):
        for panel, acquisition in zip(panels, ACQUISITIONS, strict=True):
            panel.imshow(np.indices((4, 4)).sum(axis=0) % 2, "Greys", vmax=6, extent=(0, 1, 0, 1))
            panel.plot(*task.points[runs[model, acquisition][0].asked].T, ".", markersize=4)
            panel.set(xticks=[], yticks=[])
        panels[0].set(ylabel=model)
    for panel, acquisition in zip(rows[0], ACQUISITIONS, strict=True):
        panel.set(title=acquisition)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--starts", type=int, default=3)
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--figures", type=Path, help="a folder for the two figures")
    extent.add_argument("--brief", action="store_true", help="of ours, run one pair only")
    args = parser.parse_args()
    table = np.loadtxt(args.data / "mnist5k.csv.gz", delimiter=",", skiprows=1, max_rows=4000)
    pixels, parity = table[:, :-1].copy(), table[:, -1].astype(int) % 2
    seeds = range(args.starts)
    tasks = {
        "checkerboard": [checkerboard(seed) for seed in seeds],
        "MNIST": [task_of(pixels, parity, 100, np.random.default_rng(seed)) for seed in seeds],
    }
    results = {name: {} for name in tasks}
    pairs = [(model, each) for model in PRIORS for each in ACQUISITIONS]
    if args.brief:
        pairs = [("gaussian_regression", "model_change")]
    print("| Model | Acquisition | Checkerboard | CPU s | MNIST | CPU s |\n" + "|---" * 6 + "|")
    for pair in [*pairs, *((PEER, each) for each in PEER_ACQUISITIONS)]:
        cells = list(pair)
        for name, starts in tasks.items():
            runs = results[name][pair] = [run(starts[seed], *pair, seed) for seed in seeds]
            accuracy, seconds = np.mean([(each.accuracies[-1], each.seconds) for each in runs], 0)
            cells += [f"{accuracy:.1%}", f"{seconds:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    if args.figures:
        draw_curves(results, args.figures / "graph-curves.png")
        draw_picks(
            tasks["checkerboard"][0], results["checkerboard"], args.figures / "graph-picks.png"
        )


if __name__ == "__main__":
    main()
