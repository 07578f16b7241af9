"""The fine-tuned encoder in the state directory. It is a cache, which the labels can make anew."""

import logging
from pathlib import Path

from streamal.errors import StreamalError
from streamal.learning import model_file
from streamal.learning.models.batch.tuned import Tuned
from streamal.learning.models.state import from_state, to_state
from streamal.learning.saved_model import write_model

NAME = "tuned-encoder.zip"

logger = logging.getLogger(__name__)


class TunedFile:
    def __init__(self, directory: Path) -> None:
        self._path = directory / NAME
        self._kept: Tuned | None = None

    def read(self) -> Tuned | None:
        try:
            tuned = from_state(Tuned, model_file.unpack(self._path.read_bytes()))
            tuned.member.forecast(["text"])  # the encoder's own files may have changed
        except FileNotFoundError:
            return None
        except Exception as error:  # whatever its reader raises, the file is of no use
            logger.warning("the stored tuned encoder is set aside: %s", error)
            return None
        self._kept = tuned
        return tuned

    def keep(self, tuned: Tuned | None) -> None:
        """None deletes it, with any draft that a crash has left."""
        if tuned is None:
            for path in self._path.parent.glob(f"*{NAME}*"):
                path.unlink(missing_ok=True)
        elif tuned is not self._kept:
            try:
                write_model(self._path, model_file.pack(to_state(tuned)))
            except StreamalError as error:
                logger.warning("a restart will have to fine-tune again: %s", error)
        self._kept = tuned
