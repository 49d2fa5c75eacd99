"""Takes orders: reads the basket's items one by one, asks stock for the price, then has payments charge it."""
import threading

import psycopg2
from service import Document, Peer, Reply, serve

BASKET_SIZE = 12
stock, payments = Peer(9001), Peer(9002)
database = psycopg2.connect("host=127.0.0.1 user=postgres sslmode=disable gssencmode=disable")
database.autocommit = True
database_turn = threading.Lock()


def ask(statement: str, *values: object) -> None:
    with database_turn, database.cursor() as cursor:
        cursor.execute(statement, values)


def place(_: str, order: Document) -> Reply:
    for item in range(BASKET_SIZE):
        ask("SELECT name FROM items WHERE id = %s", item)
    product = stock.call("GET", f"/products/{order['sku']}")[1]
    status, charge = payments.call("POST", "/charges", {"cents": product["cents"], "token": order["token"]})
    if status >= 500:
        return 502, {"error": "payment failed"}
    ask("INSERT INTO orders VALUES (%s, %s)", charge["charge"], order["sku"])
    return 201, {"order": charge["charge"], "sku": order["sku"]}


ask("CREATE UNLOGGED TABLE items AS SELECT id, 'item ' || id AS name FROM generate_series(0, %s) AS id", BASKET_SIZE)
ask("CREATE UNLOGGED TABLE orders (id int, sku int)")
serve(9000, place)
