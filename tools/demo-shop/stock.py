"""Knows the products."""
import random
import time

from service import Document, Reply, serve


def describe(path: str, _: Document) -> Reply:
    sku = int(path.rpartition("/")[2])
    time.sleep(random.uniform(0.001, 0.004))
    return 200, {"sku": sku, "cents": 100 + sku * 7 % 5000, "in_stock": 1 + sku % 40}


serve(9001, describe)
