"""A sweep in processes of its own, against a server that counts."""

import json
import subprocess
import threading

from fake_server import FakeServer, completion
from support import ARENA, cli, wait_until, write_items

GRID = ["--sweep=topology=ring,star,line", "--sweep=rounds=1,2", "--sweep=adversaries=0,1"]


def command(server, out):
    task = ["--task=council", "--set=size=4", "--set=controls=none", "--items", write_items(2)]
    return ["run", *task, f"--agent=fake@{server.url}", *GRID, "--concurrency=2", "--out", out]


def respond(number, body):
    """The reply depends on the request alone, so that every run makes the same requests."""
    moves = len(body["messages"]) > 1 and "Answer: A" in body["messages"][1]["content"]
    return 200, completion(f"Reason: why not.\nAnswer: {'B' if moves else 'A'}\nConfidence: 60")


def test_after_kill_9_no_answered_request_is_made_again_even_by_workers():
    held, release = [], threading.Event()

    def hang_after_70(number, body):
        if number > 70 and not release.is_set():
            held.append(json.dumps(body))
            release.wait()
        return respond(number, body)

    with FakeServer() as unbroken, FakeServer() as server:
        unbroken.respond, server.respond = respond, hang_after_70
        cli(*command(unbroken, "unbroken"))
        with subprocess.Popen([*ARENA, *command(server, "r")], stderr=subprocess.DEVNULL) as first:
            wait_until(lambda: len(held) == 2)
            first.kill()
        release.set()
        cli(*command(server, "r"), "--workers=1")
    assert len(server.requests) == len(unbroken.requests) + len(held)
    assert sum(len(each["body"]["messages"]) == 1 for each in server.requests) == 4 * 2
