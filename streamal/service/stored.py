"""The model of a state directory, learned as a replica would at its start, and graded."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from streamal.config.learner import LearnerSettings
from streamal.config.rules import with_class_changes
from streamal.config.settings import Settings, read_settings_file
from streamal.learning.evaluation.comparison import Evidence
from streamal.learning.evaluation.current_model import Evaluation, evaluate
from streamal.learning.evaluation.holdout import Holdout, changed
from streamal.learning.loop import LearningLoop
from streamal.storage.ledger import unlabeled
from streamal.storage.ledger.label_records import published_rules
from streamal.storage.ledger.store import Ledger
from streamal.storage.tuned_file import TunedFile


def learner_settings(ledger: Ledger, given: Settings) -> LearnerSettings:
    """Those that the ledger's replica last ran with, unless others are given."""
    stored = ledger.fact("classes", {}) | ledger.fact("learner", {})
    own = given.model_dump(include=given.model_fields_set & LearnerSettings.model_fields.keys())
    known = {name: value for name, value in stored.items() if name in LearnerSettings.model_fields}
    settings = LearnerSettings.checked(**known | own | {"pinned_model": None})
    rules = published_rules(ledger)
    return with_class_changes(settings, rules.class_changes if rules else ())


@contextmanager
def restored_loop(given: Settings) -> Iterator[LearningLoop]:
    """The service may be running. Nothing in the directory is changed."""
    with closing(Ledger(given.state_dir, read_only=True)) as ledger:
        loop = LearningLoop(learner_settings(ledger, given), ledger)
        loop.trainer.tuner.restore(TunedFile(given.state_dir).read)
        loop.restore(unlabeled.read(ledger).recent, (), time.time())
        yield loop


@contextmanager
def stored_holdout(
    state_dir: Path, settings: LearnerSettings, pause: Callable[[], None] = lambda: None
) -> Iterator[Holdout]:
    """Reads by a connection of its own, so a running service never waits for it."""
    with closing(Ledger(state_dir, read_only=True)) as ledger:
        yield Holdout(settings, ledger, unlabeled.read(ledger).recent, time.time(), pause=pause)


def stored_evidence(given: Settings) -> Evidence:
    with closing(Ledger(given.state_dir, read_only=True)) as ledger:
        return Evidence.of(ledger, learner_settings(ledger, given))


def evaluate_stored(given: Settings, against: Path | None) -> Evaluation:
    """The file `against` need only name the settings that differ. Variables do not overrule it."""
    with closing(Ledger(given.state_dir, read_only=True)) as ledger:
        settings = learner_settings(ledger, given)
        holdout = Holdout(settings, ledger, unlabeled.read(ledger).recent, time.time())
        if against is None:
            return evaluate(holdout)
        changes = read_settings_file(against)
        # A service's whole file may be given, and most of its settings mean nothing to a model.
        for name in Settings.model_fields.keys() - LearnerSettings.model_fields.keys():
            changes.pop(name, None)
        return evaluate(holdout, replace(holdout, settings=changed(settings, changes)[0]))
