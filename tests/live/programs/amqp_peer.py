"""Publishes, consumes and makes mistakes, with pika."""
import contextlib

import pika
from pika.exceptions import ChannelClosedByBroker, ProbableAuthenticationError, UnroutableError

with contextlib.suppress(ProbableAuthenticationError):
    pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1",
                                                      credentials=pika.PlainCredentials("guest", "hunter2")))

with pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1")) as connection:
    channel = connection.channel()
    channel.exchange_declare("shop")
    channel.queue_declare("orders")
    channel.queue_bind("orders", "shop", "new")
    for _ in range(3):
        channel.basic_publish("shop", "new", b"x" * 200000)
    channel.confirm_delivery()
    for _ in range(4):
        channel.basic_publish("", "orders", b"{}")
    with contextlib.suppress(UnroutableError):
        channel.basic_publish("shop", "nowhere", b'{"password": "hunter2"}', mandatory=True)
    for method, _, _ in channel.consume("orders"):
        channel.basic_ack(method.delivery_tag)
        if method.delivery_tag == 7:
            break
    channel.cancel()
    with contextlib.suppress(ChannelClosedByBroker):
        channel.queue_declare("absent", passive=True)
    channel = connection.channel()
    with contextlib.suppress(ChannelClosedByBroker):
        channel.basic_publish("absent", "", b"")
        while channel.is_open:
            connection.process_data_events(1)
