"""Puts fine-tuned weights into an encoder's ONNX graph, so that serving them needs no torch.

Exporters rename and transpose tensors as they like. So a tuned tensor is stored under its name in
PyTorch, `@` and the signature of the values that it replaces, and is placed by that signature.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamal.learning.arrays import Floats
from streamal.learning.features.values import fingerprint


def signature(tensor: Floats) -> str:
    return fingerprint((tensor.shape, tensor.flat[:64].tolist())).hex()


def signatures(model: Path) -> set[str]:
    """Those of the tensors that can be replaced."""
    import onnx

    return {found for _, found, _ in _places(onnx.load(model))}


def tuned_graph(model: Path, weights: bytes) -> bytes:
    import onnx
    from safetensors.numpy import load

    tuned = {name.rpartition("@")[2]: tensor for name, tensor in load(weights).items()}
    graph, placed = onnx.load(model), set()
    for place, found, is_transposed in list(_places(graph)):
        if (tensor := tuned.get(found)) is not None:
            tensor = tensor.T if is_transposed else tensor
            place.CopyFrom(onnx.numpy_helper.from_array(tensor, place.name))
            placed.add(found)
    if placed != tuned.keys():
        raise ValueError("its weights are not those that were fine-tuned")
    return bytes(graph.SerializeToString())


def _places(graph: Any) -> Iterator[tuple[Any, str, bool]]:
    from onnx.numpy_helper import to_array

    for place in graph.graph.initializer:
        yield place, signature(tensor := to_array(place)), False
        if tensor.ndim == 2:
            yield place, signature(tensor.T), True
