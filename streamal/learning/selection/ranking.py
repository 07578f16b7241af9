"""Judging the open queries by today's model: their order, and those it would not have asked."""

import math
from collections.abc import Sequence

import numpy as np

from streamal.learning.pipeline import Pipeline
from streamal.learning.selection.queue import OpenQuery, Priority, QueryQueue
from streamal.learning.strategies.base import Strategy
from streamal.messages import AUDIT, CHOSEN, Example, Query

RESCORED_AT_ONCE = 512
"""A long queue is brought up to date over several calls, stalest first."""
JUDGED_AT_ONCE = 2000
STREAM_ROWS = 500
FEW_LABELS = 10
LEAST_KEPT_SHARE = 0.1


def rank_queue(
    open: Sequence[OpenQuery], pipeline: Pipeline, strategy: Strategy, limit: int
) -> list[Query]:
    """Give the best open queries, with the audit items spread evenly among them.

    An audit item's place must not depend on how hard it is, or the answered ones would be a biased
    sample. So it takes its neighbour's score, and the newest go first.
    """
    version, turn = pipeline.version, max((each.scored_turn for each in open), default=0) + 1
    chosen = [each for each in open if each.query.reason != AUDIT]
    stale = [each for each in chosen if each.scored_version != version]
    stale = sorted(stale, key=lambda each: (each.scored_turn, -each.query.score))
    if stale := stale[:RESCORED_AT_ONCE]:
        examples = [each.query.example for each in stale]
        scores = pipeline.score(strategy, examples).tolist()
        predicted = pipeline.predict(pipeline.encoder.encode(examples)).query_fields(
            range(len(stale))
        )
        for each, score, fields in zip(stale, scores, predicted, strict=True):
            each.query = each.query.model_copy(update={"score": score, **fields})
            each.scored_version, each.scored_turn = version, turn
    ranked = sorted((each.query for each in chosen), key=lambda query: -query.score)[:limit]
    audits = [each.query for each in open if each.query.reason == AUDIT]
    queue: list[Query] = []
    # The offset moves with the queue, so that those who take only the top item get audits too.
    owed, share = (
        (pipeline.labels * 0.618034 + len(open) * 0.414214) % 1,
        len(audits) / max(len(open), 1),
    )
    place = 0
    while len(queue) < limit and (audits or place < len(ranked)):
        owed += share
        if audits and (owed >= 1 or place == len(ranked)):
            owed -= 1
            score = ranked[min(place, len(ranked) - 1)].score if ranked else 0.0
            queue.append(audits.pop().model_copy(update={"score": score}))
        else:
            queue.append(ranked[place])
            place += 1
    return queue


def judge_again(
    queue: QueryQueue,
    pipeline: Pipeline,
    strategy: Strategy,
    recent: Sequence[Example],
    budget_share: float,
) -> bool:
    """Score again the queries asked when the model had half its labels. Says if more are left.

    One stays if its cheap score is among the stream's best, by twice the budget's share.
    """
    due = [
        each
        for each in queue
        if each.priority is not Priority.SUPERSEDED
        and 2 * each.judged_with + FEW_LABELS <= pipeline.labels
    ]
    if not (due and recent):
        return False
    kept_share = min(max(2 * budget_share, LEAST_KEPT_SHARE), 1)
    stream = np.sort(pipeline.screen_examples(strategy, recent[-STREAM_ROWS:]))
    least = stream[math.floor((1 - kept_share) * len(stream))]
    judged = due[:JUDGED_AT_ONCE]
    screens = pipeline.screen_examples(strategy, [each.query.example for each in judged])
    for entry, screen in zip(judged, screens.tolist(), strict=True):
        entry.judged_with = pipeline.labels
        if not _is_wanted(entry, screen >= least):
            queue.supersede(entry.query.id)
    return len(due) > len(judged)


def _is_wanted(entry: OpenQuery, scores_well: bool) -> bool:
    """An audit item's score is ignored, or the answered ones would be a biased sample."""
    if (audit := entry.query.audit) is not None:
        return audit.prediction is not None or audit.had_labels
    return scores_well or entry.query.reason == CHOSEN
