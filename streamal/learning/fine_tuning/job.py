"""One round of fine-tuning as plain data, which another process can be given."""

from collections.abc import Callable
from typing import NamedTuple

from streamal.errors import StreamalError
from streamal.learning.arrays import Floats
from streamal.learning.features.model_folder import first_line


class Job(NamedTuple):
    encoder: str
    start: bytes | None
    """The weights of the round before, or None to start from the encoder's own."""
    tokens: list[list[int]]
    outputs: Floats
    """A row for each text: its classes as indicators, or its standardised value."""
    weights: Floats
    is_new: list[bool]
    """Whether each text is new to `start`."""
    activation: str
    seed: int


class Result(NamedTuple):
    weights: bytes
    """Safetensors, as `onnx_graph` reads them."""
    slopes: Floats
    offsets: Floats
    """These two turn a unit vector into scores."""
    first_vector: Floats
    """That of the job's first text, by which the served encoder is checked."""


Train = Callable[[Job], Result]
"""Raises StreamalError if it fails."""


def train_in_line(job: Job) -> Result:
    try:
        from streamal.learning.fine_tuning.training import train  # torch takes seconds to import

        return train(job)
    except Exception as error:  # the libraries have no error classes of their own
        raise StreamalError(f"{type(error).__name__}: {first_line(error)}") from error
