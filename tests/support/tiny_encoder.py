"""A sentence encoder with one small layer, in both PyTorch and ONNX, which tunes in a moment."""

import io
import json
import warnings
import zipfile
from importlib.util import find_spec

import numpy as np
import pytest

from streamal.messages import Label

WORDS = [f"w{number}" for number in range(8)]
MARKS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


def rows(count, start=0):
    words = np.random.default_rng(start).choice(WORDS, (count, 9))
    return [{"id": f"e{start + at}", "text": " ".join(each)} for at, each in enumerate(words)]


def middle_word(row):
    """Counts of words and of their pairs do not tell which one is in the middle."""
    return "low" if row["text"].split()[4] < "w4" else "high"


def taught(count, label=middle_word, **fields):
    return [Label(id=row["id"], label=label(row), example=row, **fields) for row in rows(count)]


def weights_in(model_file):
    with zipfile.ZipFile(io.BytesIO(model_file)) as archive:
        names = [name for name in archive.namelist() if name.endswith(".safetensors")]
        return archive.read(names[0]) if names else None


@pytest.fixture(scope="session")
def tiny_encoder(request, tmp_path_factory):
    if not (find_spec("torch") and find_spec("sentence_transformers")):
        missing = pytest.fail if request.config.getoption("require_tools") else pytest.skip
        missing("the extra tune is not installed: scripts/install dev,tune")
    return write_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def tuning(tiny_encoder, monkeypatch):
    """The settings. An encoder with no pretraining needs larger steps than a real one."""
    monkeypatch.setattr("streamal.learning.fine_tuning.training.RATE", 1e-2)
    return {"text_encoder": tiny_encoder, "fine_tune": True, "field_types": {"text": "text"}}


@pytest.fixture
def jobs(tuning, monkeypatch):
    """Those that were trained in this process."""
    from streamal.learning.fine_tuning import training

    seen, train = [], training.train
    monkeypatch.setattr(training, "train", lambda job: seen.append(job) or train(job))
    return seen


def write_tiny_encoder(folder):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import BertConfig, BertModel

    vocabulary = {word: id for id, word in enumerate(MARKS + WORDS)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 32}
    layers = {"num_hidden_layers": 1, "num_attention_heads": 2, "attn_implementation": "eager"}
    model = BertModel(BertConfig(vocab_size=len(vocabulary), **sizes, **layers)).eval()
    model.save_pretrained(folder)

    class Tokens(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, ids):
            return self.model(input_ids=ids).last_hidden_state

    names = {"input_names": ["input_ids"], "output_names": ["last_hidden_state"]}
    axes = {"input_ids": {0: "texts", 1: "tokens"}}
    with warnings.catch_warnings(action="ignore"):
        example, path = (torch.ones(2, 5, dtype=torch.long),), folder / "model.onnx"
        torch.onnx.export(Tokens().eval(), example, path, dynamic_axes=axes, dynamo=False, **names)
    return str(folder)
