"""Run the `sh` and `python` blocks of the README and the docs, each page's in order.

docs_stand_ins.py replaces the models, and makes the files that a page takes for granted.
`pytest -n 0 -s tests/integration/test_docs_commands.py` shows what became of each command.
"""

import ast
import asyncio
import inspect
import re
import runpy
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from itertools import groupby
from pathlib import Path

import pytest
import typer
from docs_pages import PAGES, blocks, each_of
from docs_stand_ins import MINE, NAMES, StandIns
from fake_server import completion
from support import ROOT
from typer.testing import CliRunner

from arena.cli.app import app

NOT_CODE = {"csv", "json", "jsonl", "mermaid", "nginx", "text", "toml", "yaml"}
# Patterns for the start of a command, or of any line of a Python block.
LEFT_OUT = {
    r"(\S*/)?pip |python3? -m (pip|venv) |\. \S+/activate$": "installs",
    r"make ": "installs, and runs these tests",
    r"python benchmarks/": "takes minutes",
    r"llama-server |python tests/llama_server": "needs a large model",
    r"sbatch |dask |(from|import) (dask|distributed)|.*\bscheduler=": "needs a cluster",
}
# Patterns for the arguments of `arena`.
PARSED_ONLY = {
    r"view ": "serves until interrupted",
    r"validate(?!.* --task )": "takes minutes",
    r".* --scheduler ": "needs a cluster",
    r"export .*--endpoint ": "needs a receiver, which test_otlp_receiver.py has",
}
# On a few items a threshold may well be missed.
MAY_MISS = r"validate |.* --require "
# What the real shell may do, alone or with the output of `arena`.
FOR_THE_SHELL = r"mkdir [\w/ -]+|(\| (head|shuf)[\w -]*)?(> [\w./-]+)?"


def reason(rules, text):
    return next((why for rule, why in rules.items() if re.search(f"(?m)^(?:{rule})", text)), None)


def commands(block):
    """The words of each command, without comments."""
    for line in block.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for is_joint, command in groupby(words, lambda word: word in ("&&", ";")):
            if not is_joint:
                yield list(command)


class Reader:
    """Follows a page in the working folder. Each step returns what became of it."""

    def __init__(self, stand_ins, monkeypatch):
        self._stand_ins, self._monkeypatch = stand_ins, monkeypatch
        exec(MINE, mine := {"__name__": "mine"})
        self._names = {"__name__": "__main__"} | {name: mine[name] for name in NAMES}

    def follow(self, language, block):
        """Each step of a block, with its outcome."""
        if language == "sh":
            return [(shlex.join(words), self._command(words)) for words in commands(block)]
        if language == "python":
            return [(block.splitlines()[-1], self._python(block))]
        assert language in NOT_CODE, f"a block in the unknown language {language!r}"
        return []

    def _command(self, words):
        line = " ".join(words)
        if why := reason(LEFT_OUT, line):
            return f"left out, as it {why}"
        self._stand_ins.provide(line)
        match words:
            case ["arena", *arguments] | ["python", "-m", "arena", *arguments]:
                return self._arena(arguments)
            case ["python", script, *arguments] if script.startswith("examples/"):
                self._monkeypatch.setattr(sys, "argv", [script, *arguments])
                with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                    runpy.run_path(script, run_name="__main__")
            case _:
                self._shell(line)
        return "ran"

    def _arena(self, words):
        end = next((n for n, word in enumerate(words) if word in ("|", ">")), len(words))
        arguments, line = words[:end], " ".join(words[:end])
        if why := reason(PARSED_ONLY, line):
            name, *rest = arguments
            typer.main.get_command(app).commands[name].make_context(name, rest)
            return f"parsed, as it {why}"
        if arguments[0] == "study":
            arguments += ["--host", "127.0.0.1", "--port", "0"]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        allowed = (0, 3) if re.match(MAY_MISS, line) else (0,)
        assert result.exit_code in allowed, f"arena {line}\n{result.output}"
        if words[end:]:
            self._shell(" ".join(words[end:]), result.stdout)
        return "ran"

    def _shell(self, line, piped=None):
        assert re.fullmatch(FOR_THE_SHELL, line), f"an unknown kind of line: {line}"
        script = line if piped is None else f"cat {line}"
        subprocess.run(script, shell=True, input=piped, text=True, check=True, capture_output=True)

    def _python(self, block):
        code = compile(block, "<docs>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if why := reason(LEFT_OUT, block):
            return f"left out, as it {why}"
        self._stand_ins.provide(block)
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            if inspect.iscoroutine(result := eval(code, self._names)):
                asyncio.run(result)
        return "ran"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("stand-ins")


@pytest.fixture
def reader(monkeypatch, server, store):
    reply = completion("Belief: 60%\nAnswer: A\nConfidence: 60%\nVerdict: correct")
    server.respond = lambda number, body: (200, reply)
    shutil.copytree(ROOT / "examples", "examples")
    # Loading an agent's file adds to the path, and a study takes over SIGTERM.
    monkeypatch.setattr(sys, "path", list(sys.path))
    on_sigterm = signal.getsignal(signal.SIGTERM)
    look_up, outside = socket.getaddrinfo, []

    def only_loopback(host, *arguments, **keywords):
        if host not in ("127.0.0.1", "localhost"):
            outside.append(host)
            raise socket.gaierror(f"{host} needs a stand-in")
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    yield Reader(StandIns(monkeypatch, server, store), monkeypatch)
    signal.signal(signal.SIGTERM, on_sigterm)
    assert not outside


# Each tutorial has a test of its own, which also checks its output.
@each_of(
    [page for page in PAGES if not page.match("*tutorial.md") and page.stem != "debate-or-vote"]
)
def test_the_commands_of_a_page_work(page, reader):
    for language, block, line in blocks(page):
        place = f"{page.relative_to(ROOT)}:{line}"
        try:
            steps = reader.follow(language, block)
        except Exception as error:
            error.add_note(f"In the block at {place}")
            raise
        assert steps or language in NOT_CODE, f"{place} holds no command"
        for step, outcome in steps:
            print(f"\n{place}: {language} {outcome}: {step}", end="")


@pytest.mark.parametrize(
    ("language", "block", "complaint"),
    [
        ("sh", "arena run --no-such-flag", "No such option"),
        ("sh", "arena view runs/x --no-such-flag", "No such option"),
        ("sh", "arena run --agent openai/gpt-4.1 --set no_such=1", "Unknown setting"),
        ("sh", "arena run --items no-such.csv", "does not exist"),
        ("sh", "pip install . && frobnicate", "unknown kind of line"),
        ("sh", "arena graph revision | frobnicate", "unknown kind of line"),
        ("python", "import arena\narena.run(no_such=1)", "unexpected keyword"),
        ("", "arena tasks", "unknown language"),
    ],
)
def test_a_wrong_block_fails(reader, language, block, complaint):
    with pytest.raises(Exception, match=complaint):
        reader.follow(language, block)


def test_a_command_really_runs_on_a_few_items(reader, server):
    reader.follow(
        "sh",
        "arena run --agent m@http://localhost:8000/v1 \\\n  --limit 900 --out r  # a remark\n"
        "arena export r | head -n 2 > two.jsonl",
    )
    assert len(server.requests) == 5 * 4
    assert len(Path("two.jsonl").read_text().splitlines()) == 2
