"""Creates topics with the settings that they need, and those others that the brokers allow."""

import logging
from collections.abc import Mapping
from typing import Any

from kafka import KafkaAdminClient, errors

from streamal.config.log import LogSettings
from streamal.storage.log.base import MAX_MESSAGE_BYTES, StorageError, Topic
from streamal.storage.log.kafka.topics import LIMIT, REQUIRED, describe_cluster, error_of, spelled

HOUR_MS = 3_600_000
PREFERRED = {
    Topic.LABELS: {"unclean.leader.election.enable": "false"},
    Topic.QUERIES: {
        "unclean.leader.election.enable": "false",
        # Late enough for a replica to mend a wrong last record, and soon enough for `forget`.
        "min.compaction.lag.ms": str(HOUR_MS),
        "max.compaction.lag.ms": str(24 * HOUR_MS),
    },
    Topic.DEAD_LETTERS: {"retention.ms": str(30 * 24 * HOUR_MS)},
}
_WIDE = (Topic.EXAMPLES, Topic.PREDICTIONS, Topic.DECISIONS)
_SETTINGS_REFUSED = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)

logger = logging.getLogger(__name__)


class _NewTopic:
    def __init__(
        self, admin: KafkaAdminClient, name: str, shape: Mapping[str, int], required: dict[str, str]
    ) -> None:
        self._admin, self._name, self._shape, self._required = admin, name, shape, required

    def create(self, preferred: dict[str, str]) -> None:
        allowed = preferred
        failure = self._request(allowed)
        if _is_refusal(failure):
            allowed = {
                key: value
                for key, value in preferred.items()
                if not self._request({key: value}, validate_only=True)
            }
            failure = self._request(allowed)
        if _is_refusal(failure) and allowed:  # validation may pass where creation fails
            allowed = {}
            failure = self._request(allowed)
        if failure:
            raise StorageError(
                f"cannot create the topic {self._name} ({failure}); {self._advice(failure)}"
            )
        if refused := [key for key in preferred if key not in allowed]:
            logger.warning(
                "the topic %s keeps the brokers' own %s, as they refused ours",
                self._name,
                ", ".join(refused),
            )

    def _request(self, extra: dict[str, str], validate_only: bool = False) -> Exception | None:
        """Another replica may be creating the topic at the same moment."""
        request: dict[str, Any] = {self._name: {**self._shape, "configs": self._required | extra}}
        answer = self._admin.create_topics(request, validate_only=validate_only, raise_errors=False)
        [result] = answer["topics"]
        error = error_of(result)
        if error in (errors.NoError, errors.TopicAlreadyExistsError):
            return None
        failure: Exception = error(result["error_message"] or error.description)
        return failure

    def _advice(self, failure: Exception) -> str:
        if isinstance(failure, errors.InvalidReplicationFactorError):
            return "change the setting replication_factor"
        if _is_refusal(failure):
            return (
                "only the settings that it needs were asked for, so change partitions, "
                "replication_factor or its name if the brokers object to one, or else have their "
                "policy eased"
            )
        needs = f" with 1 partition and {spelled(self._required)}" if self._required else ""
        return f"create it by hand{needs}"


def create_topics(
    admin: KafkaAdminClient, names: Mapping[Topic, str], settings: LogSettings
) -> None:
    copies = settings.replication_factor or min(len(describe_cluster(admin)["brokers"]), 3)
    shared = {LIMIT: str(MAX_MESSAGE_BYTES), "min.insync.replicas": "2" if copies >= 3 else "1"}
    for topic, name in names.items():
        partitions = settings.partitions if topic in _WIDE else 1
        shape = {"num_partitions": partitions, "replication_factor": copies}
        new = _NewTopic(admin, name, shape, REQUIRED.get(topic, {}))
        new.create(shared | PREFERRED.get(topic, {}))
    admin.wait_for_topics(list(names.values()), int(1000 * settings.broker_timeout))


def _is_refusal(failure: Exception | None) -> bool:
    return isinstance(failure, _SETTINGS_REFUSED)
