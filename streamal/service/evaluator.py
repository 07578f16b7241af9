"""Grades today's model in the background, whenever enough labels have changed."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from streamal.learning.evaluation.current_model import Grades, grade
from streamal.learning.evaluation.grading import FEWEST_GRADED
from streamal.learning.evaluation.learning_curve import Curve
from streamal.learning.fine_tuning.job import train_in_process
from streamal.learning.fine_tuning.tuner import GROWTH
from streamal.service.replica import Replica, Stopped
from streamal.service.stored import stored_holdout
from streamal.storage.ledger.store import Ledger
from streamal.storage.log.base import Topic

CORE_SHARE = 0.05
SAVED_SECONDS = 10.0
"""The CPU time that may be saved up, so that an occasional question is answered at once."""
BACKLOG_SHARE, LOOK_SECONDS = 0.02, 0.25
"""While the stream is behind, saved time is not spent, and the share is this."""
USUAL_STEP_SECONDS = 0.5
"""In a backlog, even the first step waits as if one of this length had been made."""
DUE_SHARE, DUE_LABELS = 0.05, 500
"""An evaluation is due once this share or this number of the labels has changed."""
LONGEST_WAIT = 5.0
DUE_SECONDS = 3600.0
"""After so long, any change to the labels will do."""
OUTDATED_FACTOR = 1.5
"""With so many times more or fewer labels, the model is no longer the one that was graded."""

logger = logging.getLogger(__name__)


class Throttle:
    """Holds the threads that call `pause`, one after another, to a share of one core."""

    def __init__(self, stopping: threading.Event, is_behind: Callable[[], bool]) -> None:
        self._stopping, self._is_behind = stopping, is_behind
        self._saved, self._at, self._used = SAVED_SECONDS, time.monotonic(), 0.0

    def begin(self) -> None:
        self._used = time.thread_time()
        self.update_balance()

    def pause(self) -> None:
        """Raises Stopped once the service stops."""
        step = max(time.thread_time() - self._used, USUAL_STEP_SECONDS)
        until = time.monotonic() + step / BACKLOG_SHARE
        while self._is_behind() and time.monotonic() < until:
            self._wait(LOOK_SECONDS)
        self.update_balance()
        self._wait(max(-self._saved, 0) / CORE_SHARE)

    def update_balance(self) -> None:
        now, used = time.monotonic(), time.thread_time()
        earned = CORE_SHARE * (now - self._at) - (used - self._used)
        self._saved, self._at, self._used = min(self._saved + earned, SAVED_SECONDS), now, used

    def check_running(self) -> None:
        self._wait(0)

    def _wait(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise Stopped


class _Start(NamedTuple):
    labels: int
    offsets: Mapping[Topic, int]
    """That of the labels topic counts corrections too."""
    at: float


class Evaluator:
    """Its thread only reads the ledger, so a stop does not wait for it."""

    def __init__(self, replica: Replica, is_behind: Callable[[], bool]) -> None:
        self._replica, self._throttle = replica, Throttle(replica.stopping, is_behind)
        self._graded, self._grades = _Start(0, dict.fromkeys(Topic, 0), time.monotonic()), Grades()
        self._labels, self._settings = 0, replica.settings
        """Those that `_grades` reflect. The settings are others once the classes have changed."""
        replica.run_job("evaluation", self._watch)

    def figures(self, labels: int) -> dict[str, object]:
        """Its fields of the status. They must describe a model of about this many `labels`."""
        is_due = self._is_due(labels)
        grades = self._grades if self._is_current(labels) else Grades()
        if is_due and grades.evaluation is None:
            grades = grades._replace(evaluation_reason="it is being graded in the background")
        return grades._asdict() | {"evaluating": is_due}

    def _is_current(self, labels: int) -> bool:
        if self._settings is not self._replica.settings:
            return False
        return max(self._labels, labels) <= OUTDATED_FACTOR * min(self._labels, labels)

    def _is_due(self, labels: int) -> bool:
        """It stays so until the grading is done."""
        last, offsets = self._graded, self._replica.offsets
        changed = max(abs(labels - last.labels), offsets[Topic.LABELS] - last.offsets[Topic.LABELS])
        # Audit items that nobody answers may also make a figure untrue.
        is_behind = offsets[Topic.QUERIES] > 2 * last.offsets[Topic.QUERIES] + labels
        is_old = time.monotonic() > last.at + DUE_SECONDS
        tunes = self._replica.settings.fine_tune  # a grading then costs several fine-tunings
        least = 0 if is_old else GROWTH * labels if tunes else min(DUE_SHARE * labels, DUE_LABELS)
        is_reclassed = self._settings is not self._replica.settings
        return (changed > least or is_reclassed or is_behind) and labels >= FEWEST_GRADED

    def _watch(self) -> None:
        """Labels come in runs, so it waits for a pause in them, but not for ever."""
        replica, since = self._replica, time.monotonic()
        seen = checked = dict[Topic, int]()
        while not replica.stopping.wait(LOOK_SECONDS):
            before, seen, waited = seen, replica.offsets, time.monotonic() - since
            is_quiet = seen == before != checked
            if replica.started.is_set() and (is_quiet or waited > LONGEST_WAIT):
                self._grade_if_due(seen)
                checked, since = seen, time.monotonic()

    def _grade_if_due(self, offsets: Mapping[Topic, int]) -> None:
        settings, throttle, start = self._replica.settings, self._throttle, self._graded
        throttle.begin()
        try:
            if not self._is_due(labels := self._count_labels()):
                return
            start = _Start(labels, offsets, time.monotonic())
            if self._settings is not settings:
                self._grades, self._settings = Grades(), settings
            throttle.pause()
            with stored_holdout(settings.state_dir, settings, throttle.pause) as holdout:
                train = partial(train_in_process, throttle.check_running)
                for grades in grade(replace(holdout, train=train)):
                    self._publish(grades, labels)
                    if not self._is_current(self._count_labels()):
                        break  # the time is better spent on the model that there is now
        except Stopped:
            pass
        except Exception as error:
            # The error's own text may quote an example.
            reason = f"today's model could not be graded: {type(error).__name__}"
            self._publish(Grades(evaluation_reason=reason), start.labels)
            if not self._replica.stopping.is_set():
                logger.warning(reason)
        finally:
            self._graded = start
            throttle.update_balance()

    def _count_labels(self) -> int:
        with closing(Ledger(self._replica.settings.state_dir, read_only=True)) as ledger:
            return ledger.counts().labels

    def _publish(self, grades: Grades, labels: int) -> None:
        """The last curve stays until the next is ready, so that charts do not flicker."""
        new, last = grades.evaluation, self._grades.evaluation
        if new and last and not (new.curve or new.gain_reason) and self._is_current(labels):
            kept = {name: getattr(last, name) for name in Curve._fields}
            grades = grades._replace(evaluation=new.model_copy(update=kept))
        self._grades, self._labels = grades, labels
