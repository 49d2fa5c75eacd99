"""For uvicorn, on asyncio."""
import asyncio
from collections.abc import Awaitable, Callable, Mapping

jobs: list[asyncio.Task[None]] = []


async def get(path: str) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", 9000)
    writer.write(f"GET {path} HTTP/1.1\r\nHost: backend\r\n\r\n".encode())
    await reader.readuntil(b"done")
    writer.close()


async def tick() -> None:
    while True:
        await asyncio.sleep(0.05)
        await get("/timer/0")


async def application(scope: Mapping[str, str], receive: Callable[[], Awaitable[object]],
                      send: Callable[[object], Awaitable[None]]) -> None:
    if scope["type"] == "lifespan":
        await receive()
        jobs.append(asyncio.create_task(tick()))
        await send({"type": "lifespan.startup.complete"})
        return
    key = int(scope["path"].removeprefix("/in/")) * 7919 % 100003
    await get(f"/a/{key}")
    await asyncio.gather(get(f"/b/{key}"), get(f"/c/{key}"))
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]})
    await send({"type": "http.response.body", "body": b"ok"})
