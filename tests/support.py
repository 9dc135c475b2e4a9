"""Helpers that the tests share."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from typer.testing import CliRunner

from arena import InputError
from arena.cli.app import app

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "tests/fixtures"
EVERYTHING = os.environ.get("ARENA_TEST_EVERYTHING") == "1"
ARENA = [sys.executable, "-m", "arena"]
SINGLE = {"design": "single"}
"""With these settings `revision` makes three calls an item, one after another. Otherwise every
two items of one level take ten: six for one, and four for the other."""


def cli(*arguments, status=0, env=None, program=ARENA):
    result = subprocess.run(
        [*program, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=900,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def quick_cli(*arguments, status=0):
    """Like `cli`, but in this process, which saves two seconds of imports."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    if isinstance(result.exception, InputError):
        assert status == 2, result.exception
        return SimpleNamespace(stdout=result.stdout, stderr=str(result.exception))
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exc_info
    assert result.exit_code == status, result.output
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


def branch_of(facts):
    """What tells apart the requests at one node of `revision`."""
    return facts.get("verdict") or next(iter(facts.get("peer_answers", ())), "-")


def steady(request):
    return "Belief: 60%\nAnswer: A\nConfidence: 60%"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def configure(spec, **settings):
    """A config file with one agent, called m."""
    lines = [f"{name} = {value}" for name, value in {"spec": f'"{spec}"', **settings}.items()]
    Path("c.toml").write_text("\n".join(["[agents.m]", *lines]))
    return "c.toml"


def replies_of(run):
    return run.transitions.query("role != 'environment'")


def every_step(steps):
    for step in steps:
        yield step
        yield from every_step(step.get("steps", ()))


def outline(steps):
    """As in `node:tools(tool:search)`."""
    parts = ((f"{s['kind']}:{s['name']}", outline(s.get("steps", ()))) for s in steps)
    return " ".join(f"{own}({inner})" if inner else own for own, inner in parts)
