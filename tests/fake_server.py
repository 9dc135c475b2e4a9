"""A chat API, on loopback or in this process, and the ways in which one can fail."""

import asyncio
import json
import math
import random
import socket
import struct
import threading
import time
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from inspect import isawaitable
from io import StringIO
from types import SimpleNamespace

KEY = "secret-0123456789"
ODDS = {"B": 0.3, " B": 0.2, "C": 0.25, "Well": 0.125}
# With `Billing`, a reply that uses nearly all its 100 tokens costs a little over ten cents.
PRICED = {"max_tokens": 100, "price": "{ input = 10, output = 1000 }"}


def completion(content="Answer: A\nConfidence: 60", finish="stop", **message):
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "fake-2026",
        "choices": [
            {
                "index": 0,
                "finish_reason": finish,
                "message": {"role": "assistant", "content": content, **message},
            }
        ],
        "usage": usage(10, 5),
    }


def usage(prompt, output):
    return {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}


def failure(status, message="It failed.", headers=None, **details):
    return status, {"error": {"message": message, **details}}, headers or {}


def token(text, odds=None, p=0.5):
    odds = {text: 1} if odds is None else odds
    top = [{"token": t, "logprob": math.log(q) if q else -9999} for t, q in odds.items()]
    return {"token": text, "logprob": math.log(p), "top_logprobs": top}


def spoken(*parts):
    """Log-probabilities and their text. A part that is only text was certain."""
    tokens = [token(part) if isinstance(part, str) else part for part in parts]
    return {"content": tokens}, "".join(each["token"] for each in tokens)


def answering(server, *parts):
    logprobs, text = spoken(*parts)
    body = completion(text)
    body["choices"][0]["logprobs"] = logprobs
    server.respond = lambda number, _: (200, body)


class Billing:
    """Charges a token for every byte of the prompt, and `output(draws, limit)` for the reply."""

    def __init__(self, output=lambda draws, limit: limit - 1, lost=0.0):
        self.charges, self._output, self._lost = [], output, lost

    def __call__(self, number, body):
        draws = random.Random(number)
        prompt = sum(len(message["content"].encode()) for message in body["messages"])
        output = self._output(draws, body["max_tokens"])
        self.charges.append((prompt * 10 + output * 1000) / 1e6)
        reported = usage(prompt, output)
        reported["completion_tokens_details"] = {"reasoning_tokens": output - 1}
        return reset if draws.random() < self._lost else (200, completion() | {"usage": reported})

    @property
    def total(self):
        return sum(self.charges)


def reset(handler):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.connection.close()
    handler.close_connection = True


def trickle(reply, seconds):
    """A good reply, in ten pieces."""

    def send(handler):
        data = json.dumps(reply).encode()
        handler.begin(200, {"Content-Length": len(data)})
        size = len(data) // 10 + 1
        for start in range(0, len(data), size):
            time.sleep(seconds / 10)
            handler.wfile.write(data[start : start + size])

    return send


def endless(piece=b" ", pause=0.1):
    def send(handler):
        handler.begin(200, {"Transfer-Encoding": "chunked"})
        while True:
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            time.sleep(pause)

    return send


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        fake = self.server.fake
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parsed = json.loads(body) if body.startswith(b"{") else body
        request = {"path": self.path, "headers": self.headers, "body": parsed}
        with fake.lock:
            fake.requests.append(request | {"time": time.monotonic()})
            number = len(fake.requests)
        response = fake.respond(number, parsed)
        if callable(response):
            response(self)
            return
        status, reply, headers = (*response, {})[:3]
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.begin(status, {"Content-Length": len(data), **headers})
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST  # noqa: N815

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class FakeServer:
    """`respond(number, body)` gives a status, a JSON body or bytes, and perhaps headers.

    It may instead give a function, which gets the connection's handler.
    """

    def __init__(self):
        self.requests = []
        self.respond = lambda number, body: (200, completion())
        self.lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.port = self._server.server_port
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def stop_listening(self):
        self._server.shutdown()
        self._server.socket.close()

    def __exit__(self, *details):
        self.stop_listening()


class FakeApi:
    """Like `FakeServer`, but with no socket: it stands in for aiohttp's session.

    `respond` may be a coroutine function.
    """

    url = "http://fake.invalid/v1"

    def __init__(self):
        self.requests = []
        self.respond = lambda number, body: (200, completion())

    @asynccontextmanager
    async def post(self, url, **options):
        self.requests.append({"url": url, "body": deepcopy(options["json"])})
        response = self.respond(len(self.requests), options["json"])
        await asyncio.sleep(0)
        status, reply, headers = (*(await response if isawaitable(response) else response), {})[:3]
        content = StringIO(json.dumps(reply))

        async def readany():
            return content.read().encode()

        headers = {name.lower(): str(value) for name, value in headers.items()}
        yield SimpleNamespace(
            status=status, headers=headers, content=SimpleNamespace(readany=readany)
        )

    async def close(self):
        pass


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    """Its clock jumps to the next timer instead of waiting, so nothing may run in a thread."""

    def __init__(self):
        super().__init__()
        self._now, select = 0.0, self._selector.select

        def skip_the_wait(timeout):
            self._now += timeout or 0
            return select(timeout and 0)

        self._selector.select = skip_the_wait

    def time(self):
        return self._now

    def run_in_executor(self, executor, function, *arguments):
        result = self.create_future()
        result.set_result(function(*arguments))
        return result
