"""Notices a topic or a setting that is wrong, before the topic drains into dead letters."""

from collections import Counter, deque

from streamal.config.fields import InputSettings
from streamal.errors import InputError
from streamal.inputs.records import Decoded

SHORTEST_RUN = 200
LONGEST_RUN = 2000


class DeadLetterGuard:
    """Trips when nearly all of the latest records were refused.

    It looks at as many records as the stream has had good ones, from SHORTEST_RUN to LONGEST_RUN.
    So a wrong topic trips it early, and a short burst in an established stream does not.
    """

    def __init__(self, settings: InputSettings, accepted: int = 0) -> None:
        """`accepted` is the number of good records from before a restart."""
        self._share = settings.max_refused_share
        self._records = self._accepted = accepted
        self._refusals: deque[tuple[int, str]] = deque(maxlen=LONGEST_RUN)
        self._latest: dict[str, str] = {}

    def note(self, decoded: Decoded) -> str | None:
        """Count a poll. If that trips the guard, give what to tell the user, and count afresh."""
        if not decoded.refused:
            self._count(len(set(decoded.positions)))
            return None
        errors: dict[int, InputError | None] = dict(decoded.refused)
        errors |= dict.fromkeys(decoded.positions)
        for _, error in sorted(errors.items()):
            if error is None:
                self._count(1)
            else:
                self._records += 1
                self._refusals.append((self._records, error.cause))
                self._latest[error.cause] = str(error)
        run = min(max(self._accepted, SHORTEST_RUN), LONGEST_RUN)
        causes = Counter(cause for at, cause in self._refusals if at > self._records - run)
        if self._records < run or causes.total() <= self._share * run:
            return None
        self._refusals.clear()
        return (
            f"stopped consuming: {causes.total():,} of the last {run:,} records were refused, "
            f"most for this: {self._latest[causes.most_common(1)[0][0]]}. It goes on when good "
            "ones come. Check the topic and the settings with `streamal inspect`, or set "
            "max_refused_share to 1"
        )

    def accepts(self, decoded: Decoded) -> bool:
        """Whether enough of these records are good."""
        good = set(decoded.positions)
        refused = len({position for position, _ in decoded.refused} - good)
        return refused <= self._share * (refused + len(good))

    def _count(self, accepted: int) -> None:
        self._records += accepted
        self._accepted += accepted
