"""Changes an encoder's ONNX graph, to show its inner layers or to hold fine-tuned weights.

Exporters rename and transpose tensors as they like. So a tuned tensor is stored under its name in
PyTorch, `@` and the signature of the values that it replaces, and is placed by that signature.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from streamal.learning.arrays import Floats
from streamal.learning.features.values import fingerprint

MOST_BYTES = 600_000_000
"""A changed graph is held in memory several times over, so a larger one shows no inner layers."""
_LAYER_END = re.compile(r"(\d\.output\.LayerNorm|output_layer_norm)\.bias$")


def with_inner_layers(model: Path) -> tuple[bytes | str, list[str]]:
    """The graph or its path, and its new outputs: an early, a middle and a late layer's tokens."""
    import onnx

    if model.stat().st_size > MOST_BYTES:
        return str(model), []
    whole = onnx.load(model, load_external_data=False)
    ends = [node.output[0] for node in whole.graph.node if any(map(_LAYER_END.search, node.input))]
    depths = sorted({len(ends) * sixths // 6 for sixths in (1, 3, 5)} - {0})
    if not depths or any(tensor.external_data for tensor in whole.graph.initializer):
        return str(model), []
    names = [ends[depth - 1] for depth in depths]
    whole.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return bytes(whole.SerializeToString()), names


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
