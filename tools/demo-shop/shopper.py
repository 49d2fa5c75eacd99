"""Looks at a few products, buys the last, and starts over."""
import random
import time

from service import Peer

shop = Peer(8080)
for _ in range(10_000):
    for sku in random.sample(range(1000, 2000), 3):
        shop.call("GET", f"/products/{sku}")
    shop.call("POST", "/orders", {"sku": sku, "token": "card-on-file"})
    time.sleep(0.03)
