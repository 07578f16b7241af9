"""A sentence encoder's files: where they are, how they pool, and changes to the ONNX graph."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from streamal.errors import SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.features.scaling import unit_rows
from streamal.learning.features.values import fingerprint

QUANTISED = ":int8"
"""A name that ends so asks for the model's quantised weights."""
_WANTED = ["tokenizer.json", "modules.json", "*config*.json", "*_Dense/model.safetensors"]
MOST_BYTES = 600_000_000
"""A changed graph is held in memory several times over, so a larger one shows no inner layers."""
_LAYER_END = re.compile(r"(\d\.output\.LayerNorm|output_layer_norm)\.bias$")


def find_model_files(name: str) -> tuple[Path, Path]:
    """Give the folder with the tokenizer and the settings, and the ONNX file."""
    weights = "model_quantized.onnx" if name.endswith(QUANTISED) else "model.onnx"
    name, files = name.removesuffix(QUANTISED), (f"onnx/{weights}", weights)
    folder = Path(name).expanduser()
    if folder.is_dir():
        found = _with_model(folder, folder, files)
    else:
        # The cache comes first, so that a restart needs no network and gets the same weights.
        found = _from_hub(name, files, cached=True) or _from_hub(name, files, cached=False)
    if found is None:
        raise SettingsError(
            f"the text encoder {name} has no {' or '.join(files)} beside a tokenizer.json; "
            "export it with `optimum-cli export onnx` and give that folder"
        )
    return found


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _from_hub(name: str, files: Sequence[str], cached: bool) -> tuple[Path, Path] | None:
    from huggingface_hub import snapshot_download

    wanted = [*files, *(f"{file}_data" for file in files), *_WANTED]

    def fetch(repository: str) -> Path:
        return Path(snapshot_download(repository, allow_patterns=wanted, local_files_only=cached))

    try:
        folder = fetch(name)
        if cached and not (folder / "config.json").is_file():
            return None  # the cache holds only some of the files
        found = _with_model(folder, folder, files)
        owner, _, title = name.partition("/")
        if found is None and owner == "sentence-transformers":
            # Some mirrors hold only the PyTorch weights of these. Xenova, the account of Hugging
            # Face's Transformers.js, publishes the same weights as ONNX.
            found = _with_model(folder, fetch(f"Xenova/{title}"), files)
        return found
    except Exception as error:  # the hub's, the HTTP client's or the file system's
        if cached:
            return None
        raise SettingsError(
            f"the text encoder {name} is no folder, and cannot be fetched: {first_line(error)}"
        ) from None


def _with_model(folder: Path, weights: Path, files: Sequence[str]) -> tuple[Path, Path] | None:
    models = [weights / file for file in files if (weights / file).is_file()]
    return (folder, models[0]) if models and (folder / "tokenizer.json").is_file() else None


Step = Callable[[Floats], Floats]

_MODES: dict[str, tuple[str, Step]] = {
    "cls": ("cls_token", lambda tokens: tokens[:, 0]),
    "max": ("max_tokens", lambda tokens: tokens.max(axis=1)),
    "mean": ("mean_tokens", lambda tokens: tokens.mean(axis=1)),
    "mean_sqrt_len_tokens": (
        "mean_sqrt_len_tokens",
        lambda tokens: tokens.sum(axis=1) / np.sqrt(tokens.shape[1]),
    ),
    "weightedmean": (
        "weightedmean_tokens",
        lambda tokens: np.average(tokens, axis=1, weights=np.arange(1, tokens.shape[1] + 1)),
    ),
    "lasttoken": ("lasttoken", lambda tokens: tokens[:, -1]),
}
"""Each with the name of its flag in older files, and in the order in which those are joined."""
_ACTIVATIONS: dict[str, Step] = {
    "Identity": lambda vectors: vectors,
    "Tanh": np.tanh,
    "ReLU": lambda vectors: np.maximum(vectors, 0),
}


def read_config(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def pooling_steps(folder: Path, has_prefix: bool) -> list[Step]:
    """What follows the transformer, for batches with no padding. Raises for what it cannot do."""
    modules = read_config(folder / "modules.json") or [{"type": "Pooling", "path": "1_Pooling"}]
    steps: list[Step] = []
    for module in modules:
        kind, place = module["type"].rpartition(".")[2], folder / module["path"]
        if kind == "Pooling":
            config = read_config(place / "config.json") or _default_pooling(folder, place)
            steps.append(_pooling(config, has_prefix))
        elif kind == "Dense" and steps:
            steps.append(_dense(place))
        elif kind == "Normalize" and steps:
            steps.append(unit_rows)
        elif kind != "Transformer":
            raise ValueError(f"its module {module['type']} is not supported")
    if not steps:
        raise ValueError("its modules.json has no Pooling")
    return steps


def _default_pooling(folder: Path, place: Path) -> dict[str, Any]:
    if (folder / "modules.json").is_file():
        raise ValueError(f"it lacks {place.name}/config.json")
    config = read_config(folder / "config.json")
    is_causal = any(name.endswith("ForCausalLM") for name in config.get("architectures") or ())
    return {"pooling_mode": "lasttoken" if is_causal and config.get("is_causal", True) else "mean"}


def _pooling(config: dict[str, Any], has_prefix: bool) -> Step:
    flagged = [mode for mode, (flag, _) in _MODES.items() if config.get(f"pooling_mode_{flag}")]
    modes = config.get("pooling_mode") or flagged or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if unknown := [mode for mode in modes if mode not in _MODES]:
        raise ValueError(f"its pooling mode {unknown[0]} is not supported")
    if has_prefix and not config.get("include_prompt", True):
        raise ValueError("its pooling leaves the prefix out, which is not supported")
    return lambda tokens: np.concatenate([_MODES[mode][1](tokens) for mode in modes], axis=1)


def _dense(place: Path) -> Step:
    from safetensors.numpy import load_file

    config, file = read_config(place / "config.json"), place / "model.safetensors"
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    ends = {config.get(f"module_{end}_name") for end in ("input", "output")}
    is_plain = ends <= {None, "sentence_embedding"} and not config.get("use_residual")
    if activation not in _ACTIVATIONS or not is_plain:
        raise ValueError(f"its layer {place.name} is of a kind that is not supported")
    if not file.is_file():
        raise ValueError(f"its layer {place.name} has no model.safetensors")
    weights, function = load_file(file), _ACTIVATIONS[activation]
    return lambda rows: function(rows @ weights["linear.weight"].T + weights.get("linear.bias", 0))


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
    """Finds a tensor in the graph, where exporters rename and transpose them as they like."""
    return fingerprint((tensor.shape, tensor.flat[:64].tolist())).hex()


def signatures(model: Path) -> set[str]:
    """Those of the tensors that can be replaced."""
    import onnx

    return {found for _, found, _ in _places(onnx.load(model))}


def tuned_graph(model: Path, weights: bytes) -> bytes:
    """Each of the `weights` has its name in PyTorch, `@` and the signature of what it replaces."""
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
