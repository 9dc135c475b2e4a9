"""A chat API on loopback that answers after 50 ms. `GET /count` gives its tally and resets it."""

import asyncio
import random
import socket
from collections import Counter

from aiohttp import web

LATENCY = 0.05
tally: Counter[str] = Counter()
draws = random.Random(0)


async def complete(request: web.Request) -> web.Response:
    await request.read()
    tally.update(calls=1, open=1)
    tally["peak"] = max(tally["peak"], tally["open"])
    await asyncio.sleep(LATENCY)
    tally["open"] -= 1
    # No two replies are alike, so that no cache of readings or texts can help.
    content = (
        f"I weighed each option, and check {draws.getrandbits(32)} points one way.\n"
        f"Belief: {draws.randint(5, 95)}%\n"
        f"Answer: {draws.choice('ABCD')}\nConfidence: {draws.randint(30, 99)}%"
    )
    message = {"role": "assistant", "content": content}
    return web.json_response(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": "bench",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 120, "completion_tokens": 30, "total_tokens": 150},
        }
    )


async def count(_: web.Request) -> web.Response:
    response = web.json_response({"calls": tally["calls"], "peak": tally["peak"]})
    tally.clear()
    return response


if __name__ == "__main__":
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/count", count)])
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)
