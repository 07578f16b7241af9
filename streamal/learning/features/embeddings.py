"""Sentence embeddings through onnxruntime."""

import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from streamal.errors import SettingsError
from streamal.learning.arrays import Floats
from streamal.learning.features import model_folder as files
from streamal.learning.features.model_folder import QUANTISED, read_config
from streamal.learning.features.scaling import unit_rows
from streamal.learning.features.values import fingerprint

USUAL_TOKENS, MAX_TOKENS = 256, 512
"""The tokens of a text that are embedded if the model states no limit, and the most ever."""
BATCH_TOKENS = 512
REMEMBERED = 10_000
"""Values whose embeddings are kept: a row is encoded again when it is re-scored or labelled."""


class RecentVectors:
    """The vectors of the values that were last asked for. Threads may share it."""

    def __init__(self) -> None:
        self._vectors: OrderedDict[bytes, Floats] = OrderedDict()
        self._lock = threading.Lock()

    def get(
        self, keys: list[bytes], values: Sequence[Any], compute: Callable[[list[Any]], list[Floats]]
    ) -> list[Floats]:
        with self._lock:
            found = {key: self._vectors[key] for key in keys if key in self._vectors}
        new = {key: value for key, value in zip(keys, values, strict=True) if key not in found}
        found.update(zip(new, compute(list(new.values())), strict=True))
        with self._lock:
            for key, vector in found.items():
                self._vectors[key] = vector
                self._vectors.move_to_end(key)
            while len(self._vectors) > REMEMBERED:
                self._vectors.popitem(last=False)
        return [found[key] for key in keys]


class TextEncoder:
    """A sentence encoder from a folder or the Hugging Face hub. Threads may share one.

    With no `prefix`, the model's default prompt goes before each text. A text past the model's
    limit loses its middle if it `keeps_end`, and else its end. Fine-tuned `weights` take the
    place of the model's own.
    """

    def __init__(
        self,
        name: str,
        prefix: str | None = None,
        keeps_end: bool = True,
        weights: bytes | None = None,
    ) -> None:
        self._name, self._keeps_end, self._weights = name, keeps_end, weights
        try:
            self._load(prefix)
            own, *inner = self._outputs([self.ids("text")])
            self.width, self.inner_width = own.shape[1], sum(each.shape[1] for each in inner)
        except ImportError:
            raise SettingsError("text_encoder needs: pip install 'streamal[text]'") from None
        except SettingsError:
            raise
        except Exception as error:  # the libraries have no error classes of their own
            message = f"cannot load the text encoder {name}: {files.first_line(error)}"
            raise SettingsError(message) from None
        self._recent = RecentVectors()

    def _load(self, prefix: str | None) -> None:
        import onnxruntime

        folder, model = files.find_model_files(self._name)
        whole = read_config(folder / "config_sentence_transformers.json")
        transformer = read_config(folder / "sentence_bert_config.json")
        prompt = whole.get("prompts", {}).get(whole.get("default_prompt_name"), "")
        self._prefix: str = prompt if prefix is None else prefix
        self._kept_width = whole.get("truncate_dim")
        self._is_lowered = transformer.get("do_lower_case")
        self.limit = _limit(folder, transformer.get("max_seq_length"))
        self._tokenizer = _tokenizer(folder, None if self._keeps_end else self.limit)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        graph: bytes | str = str(model)
        self._inner: list[str] = []
        if self._weights is not None:
            graph = files.tuned_graph(model, self._weights)
        elif self._keeps_end:
            graph, self._inner = files.with_inner_layers(model)
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"]
        )
        self._session._model_bytes = None  # or it would keep a second copy of the weights
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        outputs = {entry.name: len(entry.shape) for entry in self._session.get_outputs()}
        known = ("sentence_embedding", "token_embeddings", "last_hidden_state")
        self._output = next((name for name in known if name in outputs), next(iter(outputs)))
        if self._output == "logits":
            raise ValueError("it gives scores, and not embeddings")
        is_pooled = self._output == "sentence_embedding" or outputs[self._output] == 2
        self._steps = [] if is_pooled else files.pooling_steps(folder, bool(self._prefix))

    def __reduce__(self) -> tuple[Any, ...]:
        return TextEncoder, (self._name, self._prefix, self._keeps_end, self._weights)

    def key(self, text: str) -> bytes:
        """Names a text's embedding, across processes and encoders."""
        may_be_cut = self._keeps_end and len(self._prefix + text) > self.limit
        return fingerprint((self._name, self._prefix, text, *["ends"] * may_be_cut, *self._inner))

    def embed(self, texts: Sequence[str]) -> Floats:
        """One unit vector a text, and zeros for an empty one."""
        return self.embed_with_layers(texts)[:, : self.width]

    def embed_with_layers(self, texts: Sequence[str]) -> Floats:
        """Each vector is followed by the means of some inner layers, if the graph shows those."""
        found = self._recent.get(list(map(self.key, texts)), texts, self._compute)
        return np.array(found, np.float32).reshape(len(texts), self.width + self.inner_width)

    def _compute(self, texts: list[str]) -> list[Floats]:
        """Run texts of one length together, so that no work goes into padding."""
        vectors: list[Floats] = [np.zeros(self.width + self.inner_width, np.float32)] * len(texts)
        by_length: dict[int, list[tuple[int, list[int]]]] = {}
        for row, text in enumerate(texts):
            if text:
                ids = self.ids(text)
                by_length.setdefault(len(ids), []).append((row, ids))
        for length, group in by_length.items():
            # A quantised model scales a batch as a whole, so its texts would move one another.
            size = 1 if self._name.endswith(QUANTISED) else max(1, BATCH_TOKENS // length)
            for start in range(0, len(group), size):
                rows, batch = zip(*group[start : start + size], strict=True)
                for row, vector in zip(rows, self.run(batch), strict=True):
                    vectors[row] = vector.copy()  # a view would keep its whole batch alive
        return vectors

    def ids(self, text: str, most: int = MAX_TOKENS) -> list[int]:
        ids, limit = self.tokens(text), min(self.limit, most)
        return ids if len(ids) <= limit else ids[: limit - limit // 2] + ids[-(limit // 2) :]

    def tokens(self, text: str) -> list[int]:
        text = (self._prefix + text).encode(errors="replace").decode()
        ids: list[int] = self._tokenizer.encode(text.lower() if self._is_lowered else text).ids
        return ids

    def run(self, batch: Sequence[list[int]]) -> Floats:
        return np.concatenate(self._outputs(batch), axis=1, dtype=np.float32)

    def _outputs(self, batch: Sequence[list[int]]) -> list[Floats]:
        ids = np.array(batch, np.int64)
        feeds = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1],
        }
        if unknown := set(self._inputs) - feeds.keys():
            raise ValueError(f"it needs the input {min(unknown)}, which is not supported")
        given = {name: feeds[name] for name in self._inputs}
        output, *inner = self._session.run([self._output, *self._inner], given)
        for step in self._steps:
            output = step(output)
        return [unit_rows(output[:, : self._kept_width]), *(each.mean(axis=1) for each in inner)]


def _limit(folder: Path, limit: int | None) -> int:
    limit = limit or read_config(folder / "tokenizer_config.json").get("model_max_length")
    positions = read_config(folder / "config.json").get("max_position_embeddings", MAX_TOKENS)
    return int(min(limit or USUAL_TOKENS, positions, MAX_TOKENS))


def _tokenizer(folder: Path, length: int | None) -> Any:
    from tokenizers import Tokenizer

    # Set in the JSON, which unlike the library's methods is the same before and after its 1.0.
    cut = {"max_length": length, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    description = read_config(folder / "tokenizer.json") | {"padding": None}
    description["truncation"] = cut if length else None
    tokenizer = Tokenizer.from_str(json.dumps(description))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
