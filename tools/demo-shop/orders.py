"""Takes orders: asks stock for the price, then has payments charge it."""
from service import Document, Peer, Reply, serve

stock, payments = Peer(9001), Peer(9002)


def place(_: str, order: Document) -> Reply:
    product = stock.call("GET", f"/products/{order['sku']}")[1]
    status, charge = payments.call("POST", "/charges", {"cents": product["cents"], "token": order["token"]})
    if status >= 500:
        return 502, {"error": "payment failed"}
    return 201, {"order": charge["charge"], "sku": order["sku"]}


serve(9000, place)
