"""The loop that a user would write by hand, written as well as we can.

pydantic parses each record, River's scaler and Mondrian forest score it, an inline quantile picks
the queries, and the clients are tuned for throughput. Offsets are committed once sends are flushed.
"""

import argparse
import json
from collections import deque

import numpy as np
from prometheus_client import Counter, start_http_server
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json
from river import forest, preprocessing

POLL = 2000
BATCH_BYTES = 512 * 1024
FETCH_BYTES = 4 * 1024 * 1024


class Example(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float]
    id: str


class Label(BaseModel):
    id: str
    label: str
    example: dict[str, float] | None = None


class KafkaPython:
    def __init__(self, brokers, group, topics):
        from kafka import KafkaConsumer, KafkaProducer

        self.consumer = KafkaConsumer(
            *topics,
            bootstrap_servers=brokers,
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            max_partition_fetch_bytes=FETCH_BYTES,
        )
        self.producer = KafkaProducer(
            bootstrap_servers=brokers, linger_ms=50, batch_size=BATCH_BYTES
        )

    def poll(self):
        batches = self.consumer.poll(timeout_ms=500, max_records=POLL)
        return [(record.topic, record.value) for batch in batches.values() for record in batch]

    def send(self, topic, key, value):
        self.producer.send(topic, value, key, partition=0)

    def commit(self):
        self.producer.flush()
        self.consumer.commit()


class Confluent:
    def __init__(self, brokers, group, topics):
        from confluent_kafka import Consumer, Producer

        self.consumer = Consumer(
            {
                "bootstrap.servers": brokers,
                "group.id": group,
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "max.partition.fetch.bytes": FETCH_BYTES,
                "fetch.queue.backoff.ms": 10,
            }
        )
        self.consumer.subscribe(topics)
        self.producer = Producer(
            {"bootstrap.servers": brokers, "linger.ms": 50, "batch.size": BATCH_BYTES}
        )

    def poll(self):
        return [(record.topic(), record.value()) for record in self.consumer.consume(POLL, 0.1)]

    def send(self, topic, key, value):
        self.producer.produce(topic, value, key, partition=0)

    def commit(self):
        self.producer.flush()
        self.consumer.commit(asynchronous=False)


CLIENTS = {"kafka-python": KafkaPython, "confluent-kafka": Confluent}


def new_model():
    return preprocessing.StandardScaler() | forest.AMFClassifier(seed=0)


def run(client, prefix, budget, publish):
    scored, learned = Counter("examples", "Scored"), Counter("labels", "Learned")
    model, waiting = new_model(), {}
    scores, threshold, credit = deque(maxlen=int(10 / budget)), 1.0, 0.0
    labels, queries, predictions = (f"{prefix}.{n}" for n in ("labels", "queries", "predictions"))
    while True:
        records, examples = client.poll(), 0
        for topic, value in records:
            if topic == labels:
                label = Label.model_validate_json(value)
                if x := label.example or waiting.pop(label.id, None):
                    model.learn_one(x, label.label)
                    learned.inc()
                continue
            example = Example.model_validate_json(value)
            x = example.model_extra
            shares = model.predict_proba_one(x)
            best = max(shares, key=shares.get, default=None)
            score = 1 - shares.get(best, 0)
            scores.append(score)
            examples += 1
            credit += budget
            if asked := score >= threshold and credit >= 1:
                credit -= 1
                waiting[example.id] = x
                query = {"id": example.id, "example": x, "probabilities": shares, "score": score}
                client.send(queries, example.id.encode(), json.dumps(query).encode())
            if publish:
                prediction = {
                    "id": example.id,
                    "prediction": best,
                    "probabilities": shares,
                    "queried": asked,
                }
                client.send(predictions, example.id.encode(), to_json(prediction))
        if examples:
            scored.inc(examples)
            threshold = float(np.quantile(scores, 1 - budget))
        if records:
            client.commit()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=CLIENTS)
    parser.add_argument("brokers")
    parser.add_argument("prefix", help="names the group and the topics")
    parser.add_argument("port", type=int)
    parser.add_argument("budget", type=float)
    parser.add_argument("--predictions", action="store_true")
    given = parser.parse_args()
    start_http_server(given.port, "127.0.0.1")
    topics = [f"{given.prefix}.examples", f"{given.prefix}.labels"]
    client = CLIENTS[given.client](given.brokers, given.prefix, topics)
    run(client, given.prefix, given.budget, given.predictions)


if __name__ == "__main__":
    main()
