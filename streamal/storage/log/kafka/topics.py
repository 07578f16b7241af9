"""Describes the cluster and the topics, and refuses topics whose settings would lose labels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from streamal.storage.log.base import (
    JOINED,
    MAX_MESSAGE_BYTES,
    UNKNOWN_ID,
    StorageError,
    Topic,
    UnavailableError,
)

FRAMING_BYTES = 1024
"""Room for what Kafka puts around a record."""
_KEEP_LABELS = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
REQUIRED = {Topic.LABELS: _KEEP_LABELS, Topic.QUERIES: {"cleanup.policy": "compact"}}
LIMIT = "max.message.bytes"


class Layout(NamedTuple):
    id: str
    partitions: int


def describe_cluster(admin: KafkaAdminClient) -> dict[str, Any]:
    """The `cluster_id` and the `brokers`."""
    try:
        return admin.describe_cluster()
    except KeyError:
        # kafka-python cannot read the reply of Kafka 2.8 to 3.6, and has no public Metadata call.
        private: Any = admin
        found: dict[str, Any] = private._manager.run(private._get_cluster_metadata, [])
        return found | {"brokers": [{"broker_id": each["node_id"]} for each in found["brokers"]]}


def describe(admin: KafkaAdminClient, names: Mapping[Topic, str]) -> dict[Topic, Layout]:
    """The topics that exist."""
    found = {each["name"]: each for each in admin.describe_topics(list(names.values()))}
    layouts = {}
    for topic, name in names.items():
        error = error_of(found[name])
        if error is errors.NoError:
            topic_id = found[name].get("topic_id") or UNKNOWN_ID
            layouts[topic] = Layout(str(topic_id), len(found[name]["partitions"]))
        elif error is not errors.UnknownTopicOrPartitionError:
            raise error(name)
    return layouts


def read_settings(
    admin: KafkaAdminClient, names: Mapping[Topic, str]
) -> dict[Topic, dict[str, str]]:
    keys = dict.fromkeys((LIMIT, *_KEEP_LABELS), "")
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, keys) for name in names.values()]
    found = admin.describe_configs(resources, config_filter="all")["topic"]
    if unknown := [name for name in names.values() if not found.get(name)]:
        raise UnavailableError(
            f"cannot read the settings of the topic {unknown[0]}; is DescribeConfigs allowed?"
        )
    return {
        topic: {key: entry["value"] for key, entry in found[name].items()}
        for topic, name in names.items()
    }


def check(topic: Topic, name: str, layout: Layout, found: Mapping[str, str]) -> None:
    if topic in JOINED and layout.partitions != 1:
        raise StorageError(
            f"the topic {name} has {layout.partitions} partitions, but needs exactly 1 so that all "
            f"replicas read one order; set {topic.value}_topic to a new name, and streamal "
            "creates it"
        )
    wrong = {key: value for key, value in REQUIRED.get(topic, {}).items() if found[key] != value}
    if wrong:
        raise StorageError(
            f"the topic {name} would lose {topic.value}, as it has "
            f"{spelled({key: found[key] for key in wrong})}; mend it with `kafka-configs.sh "
            f"--alter --topic {name} --add-config {spelled(wrong)}`"
        )


def max_bytes(found: Mapping[str, str]) -> int:
    return min(int(found[LIMIT]) - FRAMING_BYTES, MAX_MESSAGE_BYTES)


def error_of(result: Mapping[str, Any]) -> Any:
    return errors.for_code(result["error_code"])  # type: ignore[no-untyped-call]


def spelled(settings: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in settings.items())
