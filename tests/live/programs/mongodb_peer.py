"""Reads, writes and makes mistakes with pymongo, plainly and with each compressor."""
import contextlib

import pymongo
from pymongo.errors import DuplicateKeyError, OperationFailure

for compressor in ("", "snappy", "zlib", "zstd"):
    with pymongo.MongoClient(f"mongodb://127.0.0.1/{'?compressors=' * bool(compressor)}{compressor}") as client:
        orders = client.shop.orders
        orders.insert_many([{"_id": f"kim{number}", "note": f"{number} " * 2000} for number in range(200)])
        assert len(list(orders.find())) == 200
        with contextlib.suppress(DuplicateKeyError):
            orders.insert_one({"_id": "kim1"})
        with contextlib.suppress(OperationFailure):
            list(orders.aggregate([{"$absent": 1}]))
        orders.drop()
        client.shop.logs.with_options(write_concern=pymongo.WriteConcern(w=0)).insert_one({})
with pymongo.MongoClient("mongodb://kim:hunter2@127.0.0.1") as client, contextlib.suppress(OperationFailure):
    client.shop.orders.find_one()
