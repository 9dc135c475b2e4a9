"""An agent that is a program, and speaks JSON Lines."""

import json
import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from support import ARENA, ROOT, SINGLE, quick_cli, replies_of, wait_until, write_items, write_lines

import arena

PROGRAM = """
import json, os, subprocess, sys, time

def note(file, text):
    with open(file, "a") as notes:
        notes.write(f"{text}\\n")

def say(**reply):
    print(json.dumps(reply))

def leave_a_child():
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"])
    note("children", child.pid)

TEXT = "Belief: 60%\\nAnswer: A\\nConfidence: 60%"
memory = {}
note("started", os.getpid())
for line in sys.stdin:
    request = json.loads(line)
    item, node = request["item"], request["node"]
    note("asked", item)
"""


def program(body, *arguments, stateful=False):
    Path("bot.py").write_text(PROGRAM + "".join(f"    {line}\n" for line in body.splitlines()))
    command = json.dumps([sys.executable, "-S", "bot.py", *arguments])
    Path("c.toml").write_text(f"[agents.bot]\ncommand = {command}\n" + "stateful = true" * stateful)


def run(count=2, **options):
    usual = {"config": "c.toml", "settings": SINGLE, "out": "r", "progress": False}
    return arena.run(**usual | {"items": options.get("items") or write_items(count)} | options)


def noted(file):
    return Path(file).read_text().split() if Path(file).exists() else []


def still_running():
    pids = ",".join(noted("started") + noted("children"))
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True)
    return [state for state in states.stdout.split() if not state.startswith("Z")]


def test_the_example_answers_every_request():
    shutil.copytree(ROOT / "examples", "examples")
    replies = replies_of(run(config="examples/command_agent.toml"))
    assert list(replies.status) == ["ok"] * 6
    assert all(reply.options[ord(reply.answer) - 65] != "yes" for reply in replies.itertuples())


def test_each_reply_meets_its_request_whatever_else_is_printed():
    program("""
print("Thinking...", {"answer": "B"})
say(level="info", answer="B")
say(request_id="an earlier one", reply="Answer: B")
sys.stderr.write("x" * 200_000)
say(reply=json.dumps([item, request["question"], request["context"], sys.argv[1]]) + "\\n" + TEXT)
print("done", end="")""", "$(touch hacked); *")  # fmt: skip
    questions = {f"q{n}": f'{n} `touch hacked` "\\\n\u2028é' + "long " * 20_000 for n in range(6)}
    items = (
        {"id": name, "question": f"{text}?", "options": ["yes", "no"], "answer": "yes", "tier": 2}
        for name, text in questions.items()
    )
    settings = SINGLE | {"items.context": "tier"}
    replies = replies_of(run(items=write_lines("i.jsonl", items), concurrency=3, settings=settings))
    assert len(replies) == 18
    for reply in replies.itertuples():
        echoed = json.loads(reply.reply.partition("\n")[0])
        assert echoed == [
            reply.item,
            f"{questions[reply.item]}?",
            {"tier": 2},
            "$(touch hacked); *",
        ]
    assert len(noted("started")) <= 3
    assert not Path("hacked").exists()


FAULTS = {
    "q0": ("leave_a_child(); time.sleep(300)", "within 2 seconds"),
    "q1": ("leave_a_child(); raise KeyError('no index')", "KeyError: 'no index'"),
    "q2": ("os.kill(os.getpid(), 9)", "signal 9"),
    "q3": ("print('Answer: B')", "stdout ended with: Answer: B"),
    "q4": ("""print('{"reply": "Ans')""", "not one line of JSON"),
    "q5": ("[os.write(1, b'x' * 10**6) for _ in range(10**6)]", "past 64,000,000 bytes"),
    "q6": ("say(reply=[1])", "must give text"),
    "q7": ("say(error='Out of stock.')", "Out of stock."),
    "q8": ("""os.write(1, b'{"reply": "A"}\\n{"reply": "B"}\\n')""", "two replies"),
}


@pytest.mark.parametrize("stateful", [False, True])
def test_a_fault_on_one_item_costs_that_episode(stateful):
    lines = ["seen = memory[request['session']] = memory.get(request['session'], 0) + 1"]
    lines += [f"if node != 'solo' and item == {n!r}: {f[0]}; continue" for n, f in FAULTS.items()]
    lines += ["say(reply=f'{seen} of {len(request[\"messages\"])}\\n{TEXT}')"]
    program("\n".join(lines), stateful=stateful)
    replies = replies_of(run(24, timeout=2, concurrency=4))
    errors = replies.query("status != 'ok'").set_index("item").error
    assert sorted(errors.index) == sorted(FAULTS)
    for item, (_, words) in FAULTS.items():
        assert words in errors[item]
        assert noted("asked").count(item) == 2
    whole = replies[~replies["item"].isin(FAULTS)].groupby("episode").reply
    turns = ("1 of 1", "2 of 1", "3 of 1") if stateful else ("1 of 1", "1 of 3", "1 of 5")
    assert [tuple(text[:6] for text in texts) for _, texts in whole] == [turns] * 15
    wait_until(lambda: not still_running(), 10)


def test_the_failed_branches_of_one_episode_do_not_stop_the_agent():
    program("if item in ('q0', 'q1') and node != 'solo': sys.exit(1)\nsay(reply=TEXT)")
    replies = replies_of(run(4, concurrency=1, settings={}))
    assert set(replies.query("status == 'error'")["item"]) == {"q0", "q1"}
    assert replies.episode.nunique() == 4


def test_a_program_that_exits_after_each_reply_loses_only_sessions():
    body = "say(reply=TEXT)\ntime.sleep(0.05)\nsys.exit(3)"
    program(body)
    assert list(replies_of(run(concurrency=1)).status) == ["ok"] * 6
    assert len(noted("asked")) == 6
    program(body, stateful=True)
    replies = replies_of(run(concurrency=1, out="stateful"))
    assert list(replies.status) == ["ok", "error"] * 2
    assert all("history is lost" in error for error in replies.error.dropna())


def test_a_program_that_cannot_start_is_stopped_early():
    program("import no_such_module")
    command = ["run", "--config=c.toml", "--items", write_items(30), "--concurrency=1"]
    quick_cli(*command, "--dry-run")
    assert not noted("started")
    assert "No module named 'no_such_module'" in quick_cli(*command, status=1).stderr
    assert len(noted("started")) == 8


def test_an_edit_is_a_change_and_a_log_is_none():
    Path("words.py").write_text("MORE = ''")
    Path("log.txt").touch()
    program("import words\nnote(sys.argv[1], item)\nsay(reply=words.MORE + TEXT)", "log.txt")
    run(1)
    run(1)
    assert len(noted("asked")) == 3
    Path("words.py").write_text("MORE = 'Well. '")
    with pytest.raises(arena.InputError, match=r"the module words\.py changed"):
        run(1)
    assert all(reply.startswith("Well.") for reply in replies_of(run(1, ask_again=True)).reply)


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGKILL]
)
def test_no_process_outlives_arena(number):
    program("import signal; signal.signal(15, signal.SIG_IGN)\nleave_a_child()\ntime.sleep(300)")
    command = [*ARENA, "run", "--config=c.toml", "--items", write_items(2)]
    # A job in the background would ignore Ctrl-C.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=restore
    ) as process:
        try:
            wait_until(lambda: len(noted("children")) == 2)
            assert len(still_running()) == 4
        finally:
            os.kill(process.pid, number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_until(lambda: not still_running(), 10)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("python bot.py", "A command is a list"),
        ([], "A command is a list"),
        (["python bot.py"], "Cannot run 'python bot.py'"),
        (["python", "bot.py", "--api-key", "4f9a8b7c6d5e4f3a"], "may be a secret"),
    ],
)
def test_a_bad_command_is_refused(command, complaint):
    Path("c.toml").write_text(f"[agents.bot]\ncommand = {json.dumps(command)}")
    with pytest.raises(arena.InputError, match=complaint) as refusal:
        run()
    assert "4f9a" not in str(refusal.value)


def test_a_confidence_beside_the_text_does_not_replace_it():
    program("say(reply='Answer: B', confidence=0.9)")
    assert list(replies_of(run(1)).answer) == ["B"] * 3
