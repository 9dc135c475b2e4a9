"""Helpers that the tests share."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests/fixtures"
EVERYTHING = os.environ.get("ARENA_TEST_EVERYTHING") == "1"
ARENA = [sys.executable, "-m", "arena"]


def cli(*arguments, status=0, env=None, program=ARENA):
    result = subprocess.run(
        [*program, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=900,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_items(count, option_counts=(4,), path="items.jsonl"):
    """Items whose right option reads "yes", so that a test's agent can know the key."""
    draws = random.Random(1)
    return write_lines(
        path,
        (
            {
                "id": f"q{number}",
                "question": f"Question {number}?",
                "options": ["yes", *(f"no {n}" for n in range(1, draws.choice(option_counts)))],
                "answer": "yes",
            }
            for number in range(count)
        ),
    )


def key_of(request):
    return request.fields["answer"].choices[request.options.index("yes")]


def scores_of(run, agent=None):
    """One agent's scores, indexed by metric."""
    table = run.scores if agent is None else run.scores[run.scores.agent == agent]
    assert table.metric.is_unique
    return table.set_index("metric")


def steady(request):
    return "Belief: 60%\nAnswer: A\nConfidence: 60%"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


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
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }


class FakeServer:
    """A chat API on loopback. `respond(number, body)` gives a status and a JSON body or bytes."""

    def __init__(self):
        self.requests = []
        self.respond = lambda number, body: (200, completion())
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                parsed = json.loads(body) if body.startswith(b"{") else body
                fake.requests.append({"path": self.path, "headers": self.headers, "body": parsed})
                status, reply = fake.respond(len(fake.requests), parsed)
                data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_HEAD = do_POST  # noqa: N815

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *details):
        self._server.shutdown()
        self._server.server_close()
