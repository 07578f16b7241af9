"""Fine-tunes the text encoder beside the other work, and stores its weights for a restart."""

import logging
from functools import partial

from streamal.errors import StreamalError
from streamal.learning.fine_tuning.process import LOOK_SECONDS, train_in_process
from streamal.learning.models.batch.tuned import Tuned
from streamal.service.replica import Replica, Stopped
from streamal.storage import tuned_file

logger = logging.getLogger(__name__)


class FineTuning:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._stored: Tuned | None = None

    def run(self) -> None:
        engine = self._replica.engine
        while not self._replica.stopping.wait(LOOK_SECONDS):
            self._look()
            if work := engine.due_round(partial(train_in_process, self._look)):
                work.run()
                engine.finish_work(work)
                engine.work_may_be_due.set()
                self._look()

    def _look(self) -> None:
        """Weights that learned a label which is gone leave the disk before they are replaced."""
        tuned, is_relearning = self._replica.engine.tuned()
        directory = self._replica.settings.state_dir
        if tuned is None:
            tuned_file.delete(directory)
            self._stored = None
        elif tuned is not self._stored and not is_relearning:
            self._stored = tuned
            try:
                tuned_file.write(directory, tuned)
            except StreamalError as error:
                logger.warning("a restart will have to fine-tune again: %s", error)
        if self._replica.stopping.is_set():
            raise Stopped
