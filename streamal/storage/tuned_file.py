"""The fine-tuned encoder in the state directory. It is a cache, which the labels can make anew."""

import logging
from pathlib import Path

from streamal.learning import model_file
from streamal.learning.models.batch.tuned import Tuned
from streamal.learning.models.state import from_state, to_state
from streamal.learning.saved_model import write_model

NAME = "tuned-encoder.zip"

logger = logging.getLogger(__name__)


def read(directory: Path) -> Tuned | None:
    try:
        tuned = from_state(Tuned, model_file.unpack((directory / NAME).read_bytes()))
        tuned.member.forecast(["text"])  # the encoder's own files may have changed
    except FileNotFoundError:
        return None
    except Exception as error:  # whatever its reader raises, the file is of no use
        logger.warning("the stored tuned encoder is set aside: %s", error)
        return None
    return tuned


def write(directory: Path, tuned: Tuned) -> None:
    delete(directory, ".")
    write_model(directory / NAME, model_file.pack(to_state(tuned)))


def delete(directory: Path, start: str = "*") -> None:
    """A crash may have left a draft beside it, whose name starts with a dot."""
    for path in directory.glob(f"{start}{NAME}*"):
        path.unlink(missing_ok=True)
