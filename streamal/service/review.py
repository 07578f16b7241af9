"""Reviews a running service's labels, in a thread that no request or stop has to wait for."""

import threading
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial

from streamal.learning.evaluation.review import LabelReview, SuspectLabel
from streamal.service.service import Service
from streamal.service.stored import stored_holdout
from streamal.storage.ledger.store import Ledger
from streamal.storage.log.base import Topic, UnavailableError

PATIENCE_SECONDS = 20
LOOKS_A_SECOND = 10
STILL_WORKING = "the labels are being cross-validated; try again"


class Reviewer:
    def __init__(self, service: Service) -> None:
        self._service, self._settings = service, service.settings
        self._review = LabelReview()
        self._lock = threading.Lock()
        self._latest: Future[list[SuspectLabel]] | None = None
        self._offset = 0
        """How far the ledger had read the labels topic when the latest review began."""
        self._is_awaited = False
        """Whether somebody was told to come back for it."""

    def suspects(self) -> list[SuspectLabel]:
        """Raises UnavailableError if it takes long. The work goes on, for the next call."""
        review = self._current()
        for _ in range(PATIENCE_SECONDS * LOOKS_A_SECOND):
            self._check_running()
            if wait([review], 1 / LOOKS_A_SECOND).done:
                self._is_awaited = False
                return review.result()
        self._is_awaited = True
        raise UnavailableError(STILL_WORKING)

    def _current(self) -> Future[list[SuspectLabel]]:
        with self._lock, closing(Ledger(self._settings.state_dir, read_only=True)) as ledger:
            latest, offset = self._latest, ledger.offsets[Topic.LABELS]
            if latest is None or (latest.done() and self._is_outdated(latest, offset)):
                latest = self._latest = Future()
                self._offset = offset
                self._service.run_job("review", partial(self._run, latest))
            return latest

    def _is_outdated(self, review: Future[list[SuspectLabel]], offset: int) -> bool:
        """A review that a caller is waiting for is served even if labels have come since.

        Otherwise steady labeling would restart a long review for ever.
        """
        return not self._is_awaited and (offset != self._offset or review.exception() is not None)

    def _run(self, review: Future[list[SuspectLabel]]) -> None:
        if (settings := self._service.settings) is not self._settings:  # the classes have changed
            self._settings, self._review = settings, LabelReview()
        try:
            with stored_holdout(settings.state_dir, settings, self._check_running) as holdout:
                review.set_result(self._review.suspects(holdout))
        except Exception as error:
            review.set_exception(error)

    def _check_running(self) -> None:
        if self._service.wait(0):
            raise UnavailableError("the service is stopping")
