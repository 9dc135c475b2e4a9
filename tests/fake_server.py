"""A chat API on loopback, and the ways in which one can fail."""

import json
import socket
import struct
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "secret-0123456789"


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
