"""Starts librdkafka's mock cluster and prints its port. At each line of input it produces and consumes."""
import ctypes
import sys

from confluent_kafka import Consumer, Producer, TopicPartition

PRODUCE, TOO_LARGE = 0, 10
library = ctypes.CDLL("librdkafka.so.1")
library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(ctypes.c_void_p(library.rd_kafka_new(0, None, None, 0)), 1))
library.rd_kafka_mock_topic_create(cluster, b"orders", 1, 1)
settings = {"bootstrap.servers": library.rd_kafka_mock_cluster_bootstraps(cluster).decode(), "log_level": 0}
print(settings["bootstrap.servers"].rpartition(":")[2], flush=True)


def produce(producer, count, value):
    for _ in range(count):
        producer.produce("orders", value)
        producer.flush()


for _ in sys.stdin:
    careful = Producer(settings)
    produce(careful, 5, b"hunter2" * 30000)
    library.rd_kafka_mock_push_request_errors(cluster, PRODUCE, ctypes.c_size_t(1), TOO_LARGE)
    produce(careful, 1, b"hunter2")
    consumer = Consumer(settings | {"group.id": "billing", "auto.offset.reset": "earliest", "fetch.wait.max.ms": 2000})
    consumer.assign([TopicPartition("orders", 0, 0)])
    assert all(consumer.poll(30).value() for _ in range(5))
    consumer.poll(2.5)
    consumer.commit(asynchronous=False)
    consumer.close()
    hasty = Producer(settings | {"acks": 0})
    produce(hasty, 3, b"log")
    hasty.list_topics("orders")
    print("done", flush=True)
