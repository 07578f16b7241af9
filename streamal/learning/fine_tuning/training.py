"""Trains a sentence encoder and a linear head on labelled texts, with torch."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from rich.progress import track
from safetensors.torch import load, save
from sentence_transformers import SentenceTransformer
from torch import Tensor
from torch.nn import Embedding, Parameter, functional
from transformers.utils.logging import disable_progress_bar

from streamal.learning.features.model_folder import find_model_files, signature, signatures
from streamal.learning.fine_tuning.job import Job, Result
from streamal.learning.models.batch.tuned import NEVER
from streamal.terminal import console

BATCH, RATE, HEAD_RATE, WARM_UP = 16, 1e-4, 1e-3, 0.1
SHARPNESS, SMOOTHING = 5.0, 0.05
"""The length of each class's slopes at the start, and the label smoothing."""
SHOWINGS, MOST_EPOCHS, FEWEST_EPOCHS = 2000, 6, 3
"""A new text is shown so often that all texts would come to `SHOWINGS`, within these limits."""
REHEARSAL = 1 / 3
"""A text that was learned before is shown this share as often."""
MEAN_STEPS, LEAST_FIT = 5, 0.97
"""Class means that get less than this share of the trained head's labels right are not used."""
MOST_PARAMETERS, TOKENS_AT_ONCE = 22_000_000, 768
"""These bound the memory. A larger encoder has only its last layers trained."""


def train(job: Job) -> Result:
    """The same job gives the same result on one machine, if that has no GPU."""
    model, rng = _load(job.encoder), np.random.default_rng(job.seed)
    trained = _trainable(model, job.encoder)
    with torch.no_grad():
        for name, tensor in load(job.start).items() if job.start else ():
            trained[name].copy_(tensor)
        outputs, weights = (
            torch.tensor(each, dtype=torch.float32, device=model.device)
            for each in (job.outputs, job.weights / job.weights.mean())
        )
        vectors = _embed_all(model, job.tokens)
        slopes, offsets = map(Parameter, _first_head(vectors, outputs, weights, job.activation))
    groups = [
        {"params": list(trained.values()), "lr": RATE},
        {"params": [slopes, offsets], "lr": SHARPNESS * HEAD_RATE},
    ]
    optimiser, batches = torch.optim.AdamW(groups, fused=True), _batches(job, rng)
    steps, rising = len(batches), int(WARM_UP * len(batches)) + 1
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / rising, (steps - step) / (steps - rising + 1))
    )
    title, is_hidden = f"Fine-tuning on {len(outputs):,} labels", not console.is_terminal
    for batch in track(batches, title, console=console, transient=True, disable=is_hidden):
        for rows in _parts(job.tokens, batch):
            scores = _embed(model, [job.tokens[row] for row in rows]) @ slopes
            losses = _losses(scores + offsets, outputs[rows], job.activation)
            torch.autograd.backward(losses @ weights[rows] / BATCH)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    optimiser.state.clear()
    with torch.no_grad():
        head: tuple[Tensor, Tensor] = slopes, offsets
        if job.unlabeled:
            known, others = (_embed_all(model, each) for each in (job.tokens, job.unlabeled))
            placed = _nearest_means(known, outputs * weights[:, None], others, slopes)
            is_right = [(known @ a + b).argmax(1) == outputs.argmax(1) for a, b in (placed, head)]
            if is_right[0].sum() >= LEAST_FIT * is_right[1].sum():
                head = placed
        arrays = *head, _embed(model, job.tokens[:1])[0]
        tensors = {name: each.cpu().contiguous() for name, each in trained.items()}
        return Result(save(tensors), *(each.detach().cpu().numpy() for each in arrays))


def _load(name: str) -> SentenceTransformer:
    """It goes to a GPU if there is one. Dropout stays off, as it is slow on a CPU."""
    disable_progress_bar()
    folder, _ = find_model_files(name)
    options = {"model_kwargs": {"dtype": torch.float32}}
    try:  # the cache comes first, so that a restart needs no network
        return SentenceTransformer(str(folder), **options).eval()
    except OSError:  # Xenova publishes only the ONNX form of sentence-transformers' models
        source = re.sub("^Xenova/", "sentence-transformers/", name)
        return SentenceTransformer(source, **options).eval()


def _trainable(model: SentenceTransformer, name: str) -> dict[str, Parameter]:
    """Freeze the word embeddings, and whatever could not be put back into the ONNX graph."""
    tables = {id(each.weight) for each in model.modules() if isinstance(each, Embedding)}
    named = dict(model.requires_grad_(False)[0].auto_model.named_parameters())
    marks = {key: signature(each.detach().cpu().numpy()) for key, each in named.items()}
    counts, served = Counter(marks.values()), signatures(find_model_files(name)[1])
    trained, size = {}, 0
    for key, each in reversed(named.items()):
        if id(each) not in tables and marks[key] in served and counts[marks[key]] == 1:
            if (size := size + each.numel()) > MOST_PARAMETERS:
                break
            trained[f"{key}@{marks[key]}"] = each.requires_grad_()
    if not trained:
        raise ValueError("its ONNX file does not hold the same weights as its PyTorch file")
    return trained


def _embed(model: SentenceTransformer, texts: Sequence[list[int]]) -> Tensor:
    longest = max(map(len, texts))
    # A kernel is compiled and kept for each shape, so fewer shapes save time and memory.
    length = max(min(longest + -longest % 4, model.max_seq_length), longest)
    ids = torch.tensor([each + [0] * (length - len(each)) for each in texts])
    mask = torch.arange(length) < torch.tensor(list(map(len, texts)))[:, None]
    inputs = {"input_ids": ids.to(model.device), "attention_mask": mask.long().to(model.device)}
    with torch.autocast(model.device.type, torch.bfloat16, enabled=_has_bfloat16(model.device)):
        vectors = model(inputs)["sentence_embedding"]
    return functional.normalize(vectors[:, : model.truncate_dim].float())


def _embed_all(model: SentenceTransformer, texts: list[list[int]]) -> Tensor:
    order = np.argsort(list(map(len, texts)), kind="stable")
    parts = [_embed(model, [texts[row] for row in rows]) for rows in _parts(texts, order.tolist())]
    return torch.cat(parts)[order.argsort().tolist()]


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware lacks it, it is far slower than single precision."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _first_head(
    vectors: Tensor, outputs: Tensor, weights: Tensor, activation: str
) -> tuple[Tensor, Tensor]:
    """Slopes along each output's covariance with the vectors. Random ones would distort those."""
    shares = weights / weights.sum()
    centre, usual = shares @ vectors, shares @ outputs
    slopes = functional.normalize(((vectors - centre).T * shares) @ (outputs - usual), dim=0)
    many = (2 * outputs.shape[1]) ** 0.5  # a class must stand out from all the others together
    slopes *= SHARPNESS / 4 if activation == "identity" else max(SHARPNESS, many)
    base = {"identity": usual, "softmax": (usual + 1e-4).log(), "sigmoid": usual.logit(1e-4)}
    return slopes, base[activation] - centre @ slopes


def _nearest_means(
    vectors: Tensor, members: Tensor, unlabeled: Tensor, slopes: Tensor
) -> tuple[Tensor, Tensor]:
    """A head by k-means, as sharp as the trained `slopes`.

    Those suit the few texts that were learned, which now lie far out, and their chance counts.
    """
    is_known = members.any(0)
    members, logits = members[:, is_known], unlabeled @ slopes[:, is_known]
    sums, sizes = vectors.T @ members, members.sum(0)
    means = sums / sizes
    for _ in range(MEAN_STEPS):
        scores = unlabeled @ means - means.square().sum(0) / 2
        nearest = functional.one_hot(scores.argmax(1), len(sizes)).to(sums)
        means = (sums + unlabeled.T @ nearest) / (sizes + nearest.sum(0))
    spreads = [each.var(1, correction=0).mean() + 1e-9 for each in (logits, scores)]
    sharpness = (spreads[0] / spreads[1]).sqrt()
    slopes, offsets = torch.zeros_like(slopes), slopes.new_full(is_known.shape, NEVER)
    slopes[:, is_known] = sharpness * (means - (centre := means.mean(1, keepdim=True)))
    offsets[is_known] = sharpness * (centre.square().sum() - means.square().sum(0)) / 2
    return slopes, offsets


def _losses(scores: Tensor, outputs: Tensor, activation: str) -> Tensor:
    if activation == "softmax":
        return functional.cross_entropy(
            scores, outputs, reduction="none", label_smoothing=SMOOTHING
        )
    if activation == "sigmoid":
        return functional.binary_cross_entropy_with_logits(scores, outputs, reduction="none").sum(1)
    return functional.huber_loss(scores, outputs, reduction="none").sum(1)


def _batches(job: Job, rng: np.random.Generator) -> list[Sequence[int]]:
    """Each epoch puts texts of about one length together, so that little work goes into padding."""
    lengths, batches = np.array(list(map(len, job.tokens))), list[Sequence[int]]()
    epochs = int(np.clip(SHOWINGS // len(lengths), FEWEST_EPOCHS, MOST_EPOCHS))
    turns = rng.random(len(lengths))
    for epoch in range(epochs):
        rows = np.flatnonzero(np.array(job.is_new) | ((turns + epoch * REHEARSAL) % 1 < REHEARSAL))
        rows = rows[np.argsort(lengths[rows] * rng.lognormal(0, 0.2, len(rows)))]
        parts = np.array_split(rows, -(-len(rows) // BATCH))
        batches += [parts[at].tolist() for at in rng.permutation(len(parts))]
    return batches


def _parts(tokens: list[list[int]], rows: Sequence[int]) -> Iterator[list[int]]:
    part, longest = list[int](), 0
    for row in rows:
        longest = max(longest, len(tokens[row]))
        if part and longest * (len(part) + 1) > TOKENS_AT_ONCE:
            yield part
            part, longest = [], len(tokens[row])
        part.append(row)
    yield part
