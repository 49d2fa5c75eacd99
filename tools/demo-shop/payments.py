"""Charges cards, and fails every twelfth time."""
import itertools
import random
import time

from service import Document, Reply, serve

charges = itertools.count(1)


def charge(_: str, request: Document) -> Reply:
    number = next(charges)
    if number % 12 == 0:
        time.sleep(0.12)
        return 503, {"error": "card gateway timed out", "retry_after_s": 2}
    time.sleep(random.uniform(0.008, 0.025))
    return 201, {"charge": number, "cents": request["cents"]}


serve(9002, charge)
