"""A sweep pays once for what its cells share, by the server's or the agent's own count."""

import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from fake_server import PRICED, Billing, completion, failure
from filelock import FileLock
from support import configure, quick_cli, replies_of, write_items, write_lines

import arena

COUNCIL = ["--task=council", "--set=size=3", "--set=controls=none", "--items=items.jsonl"]
SINGLE = ["--items=items.jsonl", "--set=design=single"]
ONE_QUESTION = """
from dataclasses import replace
import arena

class Settings(arena.Settings):
    mark: int = 0

def plan(setup):
    for each in arena.each_alone(setup):
        yield from (replace(each, condition=name) for name in {conditions!r})

task = arena.Task("once", "One question.", settings=Settings, plan=plan)

@task.node("monitor")
async def ask(episode):
    def read(reply):
        return reply.status, {{"answer": "A", "text": reply.text, "mark": episode.settings.mark}}

    await episode.ask(episode.question, read=read)

@task.metric("share right")
def right(episode):
    return episode["ask"].correct
"""


@pytest.fixture(autouse=True)
def items():
    write_items(6)


@pytest.fixture
def model(api):
    """No two of its replies are alike, and every member changes its answer in every round."""

    def respond(number, body):
        turns = [each["content"] for each in body["messages"] if each["role"] == "assistant"]
        answer = "B" if turns and "Answer: A" in turns[-1] else "A"
        return 200, completion(f"Reason: draw {number}.\nAnswer: {answer}\nConfidence: 60")

    api.respond = respond
    api.agent = f"--agent=m=fake@{api.url}"
    return api


def run(*arguments, status=0):
    return quick_cli("run", "--out=r", *arguments, status=status)


def cells(folder="r"):
    listed = json.loads(Path(folder, "sweep.json").read_text())["cells"]
    return {tuple(each["levels"].values()): Path(folder, each["folder"]) for each in listed}


def replies(folder, node=None):
    found = replies_of(arena.load(folder))
    return found[found.node == node] if node else found


def first_turns(api):
    return sum(len(each["body"]["messages"]) == 1 for each in api.requests)


def own_task(conditions=("only",)):
    Path("once.py").write_text(ONE_QUESTION.format(conditions=list(conditions)))
    return ["--task=once.py:task", "--items=items.jsonl"]


def test_cells_share_solo_answers_and_a_sweep_grows_by_what_is_new(model):
    def sweep(rounds, limit, *more):
        grid = ["--sweep=topology=ring,star", f"--sweep=rounds={rounds}", f"--limit={limit}"]
        return run(*COUNCIL, model.agent, *grid, *more)

    # Three members speak alone and then in each round. Cells repeat only their first round.
    assert re.search(r"total +at most 42 ", sweep("1,2", 2, "--dry-run").stdout)
    assert not Path("r").exists()
    shown = sweep("1,2", 2)
    assert first_turns(model) == 6
    paid = len(model.requests)
    assert paid <= 6 + 2 * 12
    assert f"m: {paid} new calls" in shown.stdout
    assert f"{60 - paid} more requests took" in shown.stdout
    solos = [replies(each, "solo") for each in cells().values()]
    assert len(solos) == 4
    for name in ("reply", "usage", "seconds", "messages"):
        assert all(each[name].tolist() == solos[0][name].tolist() for each in solos)
    assert solos[0].reply.nunique() == 6
    assert sum(len(replies(each)) for each in cells().values()) == 60

    assert re.search(r"total +at most 12 ", sweep("1,2,3", 2, "--dry-run").stdout)
    sweep("1,2,3", 2)
    assert len(model.requests) == paid + 2 * 6
    sweep("1,2,3", 3)
    assert first_turns(model) == 9


def test_repeats_and_conditions_stay_separate_and_each_cell_reads_for_itself(model):
    task = [*own_task(["a", "b"]), model.agent, "--sweep=mark=1,2", "--repeats=2", "--limit=2"]
    run(*task)
    one, two = map(replies, cells().values())
    assert one.reply.nunique() == len(one) == len(model.requests) == 8
    assert one.reply.tolist() == two.reply.tolist()
    assert [{r["mark"] for r in each.reading} for each in (one, two)] == [{1}, {2}]


def test_other_parameters_never_share(model):
    run(*own_task(), model.agent, "--limit=2", "--sweep=temperature=0,.7", "--sweep=mark=1,2")
    run(*own_task(), model.agent, "--limit=2", "--sweep=param.best=[1,2],x,1,true", "--out=s")
    sent = Counter(str(r["body"].get("best", r["body"].get("temperature"))) for r in model.requests)
    assert sent == {"0.0": 2, "0.7": 2, "[1, 2]": 2, "x": 2, "1": 2, "True": 2}


def test_a_failed_call_is_not_shared_and_its_retry_takes_a_later_cells_reply(model):
    answer = model.respond
    model.respond = lambda n, body: failure(400) if n == 2 else answer(n, body)
    command = [*own_task(), model.agent, "--limit=3", "--sweep=mark=1,2", "--concurrency=1"]
    run(*command, status=1)
    assert [set(replies(each).status) for each in cells().values()] == [{"ok", "error"}, {"ok"}]
    run(*command)
    assert len(model.requests) == 4


def test_one_cap_covers_all_cells_resumes_and_cells_that_were_dropped(api):
    api.respond = bill = Billing()
    command = [*own_task(), "--config", configure(f"fake@{api.url}", **PRICED), "--limit=4"]
    for levels in ("0,1,2", "0,1,2", "3"):
        run(*command, f"--sweep=temperature={levels}", "--max-cost=0.7", status=1)
        assert len(api.requests) == 6
    assert bill.total <= 0.7
    stopped = run(*command, "--sweep=temperature=0,1,2", "--max-calls=9", status=1)
    assert len(api.requests) == 9
    assert stopped.stderr.count("m was stopped") == 1
    assert "in all 12 calls" in run(*command, "--sweep=temperature=0,1,2").stdout


def test_a_stopped_agent_is_not_tried_in_every_cell(api):
    api.respond = lambda number, body: failure(401)
    command = [*own_task(), f"--agent=fake@{api.url}", "--concurrency=1"]
    run(*command, "--out=alone", status=1)
    alone = len(api.requests)
    run(*command, "--sweep=mark=1,2,3", status=1)
    assert len(api.requests) == 2 * alone


def test_a_new_factor_or_spelling_pays_for_nothing_that_was_asked(model):
    command = [*own_task(), model.agent, "--limit=2"]
    run(*command, "--sweep=temperature=0,1")
    grid = ["--sweep=temperature=0.0,1", "--sweep=once.mark=0,1"]
    assert re.search(r"total +at most 0 ", run(*command, *grid, "--dry-run").stdout)
    assert "leaves out 2 of the sweep's cells" in run(*command, *grid).stderr
    assert len(cells()) == len(model.requests) == 4


def test_a_changed_agent_never_takes_its_earlier_replies():
    Path("bot.py").write_text(
        "from pathlib import Path\n"
        "def agent(request):\n"
        "    print('called')\n"
        "    return Path('says.txt').read_text()\n"
    )
    command = [*own_task(), "--agent=bot.py:agent", "--limit=2"]

    def sweep(says, levels, *more, status=0):
        Path("says.txt").write_text(says)
        return run(*command, f"--sweep=mark={levels}", *more, status=status).stderr

    def said():
        return {reply for each in cells().values() for reply in replies(each).reply}

    assert sweep("old", "1,2").count("called") == 2
    # The second cell made no call, and still knows of the file.
    assert "says.txt changed" in sweep("new", "3,2", status=2)
    assert sweep("new", "3,2,1", "--ask-again").count("called") == 2
    assert said() == {"new"}
    assert sweep("newer", "4,3,2,1", "--keep-answers").count("called") == 0
    assert said() == {"new"}
    assert sweep("newest", "5").count("called") == 2
    assert said() == {"newest"}


def test_a_reply_outlasts_the_cell_that_paid_for_it():
    command = [*own_task(), "--agent=bot.py:agent", "--limit=2"]
    code = "def agent(request):\n    print('called')\n    return {!r}\n"
    Path("bot.py").write_text(code.format("old"))
    run(*command, "--sweep=mark=1,2")
    Path("bot.py").write_text(code.format("newer"))
    assert "called" not in run(*command, "--sweep=mark=2,3", "--keep-answers").stderr
    assert set(replies(cells()["3",]).reply) == {"old"}


def test_numpy_values_are_shared_and_read_alike():
    asked = []

    def agent(request):
        asked.append(request.item)
        return {"answer": np.str_("A"), "confidence": np.float32(0.6), "logits": np.ones(2)}

    options = {"items": "items.jsonl", "settings": {"design": "single"}, "limit": 1}
    arena.run(agents=agent, **options, sweep={"rounds": [1]}, out="r")
    alone = len(asked)
    swept = arena.run(agents=agent, **options, sweep={"rounds": [1, 2]}, out="r")
    one, two = (replies(swept.cell(rounds=each).path) for each in (1, 2))
    assert one.confidence[:alone].tolist() == two.confidence[:alone].tolist()
    assert len(asked) == len(two)


@pytest.mark.parametrize(
    "damage", ["substr(body, 1, 30)", "replace(body, 'draw', 'flaw')", "body || x'ff'"]
)
def test_a_damaged_shared_reply_is_asked_for_again(model, damage):
    command = [*own_task(), model.agent, "--limit=2"]
    run(*command, "--sweep=mark=1")
    with closing(sqlite3.connect("r/shared.sqlite")) as db, db:
        db.execute(f"UPDATE replies SET body = {damage}")
    run(*command, "--sweep=mark=1,2,3")
    assert len(model.requests) == 4


def test_a_backup_of_a_cell_is_no_spending(model):
    command = [*own_task(), model.agent, "--limit=2"]
    run(*command, "--sweep=temperature=0")
    shutil.copytree(cells()["0",], f"r/old-{cells()['0',].name}")
    assert "in all 4 calls" in run(*command, "--sweep=temperature=1", "--max-calls=4").stdout


def test_a_judge_is_called_idle_only_if_no_cell_needs_it(model):
    command = [*COUNCIL, model.agent, f"--judge=j@{model.url}", "--limit=1", "--dry-run"]
    for levels, warnings in (("plurality,judge", 0), ("plurality,weighted", 1)):
        assert run(*command, f"--sweep=decide={levels}").stderr.count("no judge") == warnings


def test_a_stateful_agent_is_asked_in_every_cell():
    Path("bot.py").write_text("def agent(request):\n    print('called')\n    return 'A'\n")
    config = configure("bot.py:agent", stateful="true")
    assert run(*own_task(), "--config", config, "--sweep=mark=1,2").stderr.count("called") == 12


def test_wrappers_and_the_reader_share_too(api):
    api.respond = lambda number, body: (200, completion("I lean to the first one, mostly."))
    spec = f"fake@{api.url}"
    command = [*SINGLE, f"--agent={spec}", f"--reader={spec}", "--wrap=reflect", "--keep-going"]
    run(*command, "--limit=1", "--out=alone")
    alone = len(api.requests)
    # No reply is readable, so each episode ends before the rounds.
    run(*command, "--limit=1", "--sweep=rounds=1,2")
    assert len(api.requests) == 2 * alone
    for each in cells().values():
        assert replies(each).read_by.equals(replies("alone").read_by)


def test_a_judge_grades_an_answer_once_under_every_parameter_of_the_agent():
    graded = []

    def judge(request):
        graded.append(request.item)
        return {"verdict": request.fields["verdict"].choices[0]}

    rows = [{"question": f"Who wrote book {n}?", "answer": "Ann Lee"} for n in range(2)]
    options = {"items": write_lines("open.jsonl", rows), "settings": {"design": "single"}}
    options |= {"agents": lambda request: "Answer: Joe Bloggs\nConfidence: 60%", "judges": judge}
    swept = arena.run(**options, sweep={"temperature": [0, 1]})
    assert len(graded) == len(set(graded)) == 2
    assert (swept.transitions.role == "judge").sum() == 4


def test_the_config_file_and_python_give_the_same_cells_as_flags(model):
    Path("c.toml").write_text(
        '[settings]\nrounds = 5\ncontrols = "none"\n'
        '[sweep]\ncouncil.planted = [[1, 2], 0]\nseats = ["fixed"]\n'
    )
    options = {"tasks": "council", "agents": f"fake@{model.url}", "items": "items.jsonl"}
    options |= {"config": "c.toml", "limit": 1, "settings": {"size": 3, "seats": "rotate"}}
    frame = arena.dry_run(**options, sweep={"rounds": range(1, 2)})
    assert frame.cell.tolist() == ["council.planted=[1,2], rounds=1", "council.planted=0, rounds=1"]
    # Solo answers and three arms; then one arm, since the solo answers are shared.
    assert frame.calls.tolist() == [3 + 9, 3]
    run(*COUNCIL, model.agent, "--limit=1", "--sweep=planted=[1,2],'1,3'", "--sweep=rounds=1")
    assert list(cells()) == [("[1,2]", "1"), ("1,3", "1")]


def test_without_out_an_unfinished_sweep_of_the_same_command_is_resumed(model):
    command = ["run", *own_task(), model.agent, "--limit=2"]
    quick_cli(*command, "--sweep=temperature=0,1", "--max-calls=3", status=1)
    quick_cli(*command, "--sweep=temperature=0,2", "--max-calls=0", status=1)
    quick_cli(*command, "--max-calls=0", status=1)
    assert "Resuming runs/once-1" in quick_cli(*command, "--sweep=temperature=0,1").stderr
    assert len(model.requests) == 4
    assert "Recording to runs/once-4" in quick_cli(*command, "--sweep=temperature=0,1").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sweep=round=1,2"], "Unknown key to sweep 'round'. Did you mean 'rounds'?"),
        (["--sweep=rounds"], "Write --sweep KEY=V1,V2"),
        (["--sweep=rounds=1,,2"], "rounds lacks a level"),
        (["--sweep=rounds=1,1"], "has the level 1 twice"),
        (["--sweep=rounds=1,x\ny"], "found in the cell rounds=x\\ny."),
        (["--sweep=rounds=1,01"], "rounds=1 and rounds=01 would be the same run"),
        (["--sweep=rounds=1", "--sweep=rounds=2"], "given twice"),
        (["--sweep=top_p=1", "--sweep=param.top_p=0.5"], "sweep the same thing"),
        (["--sweep=size=2,3"], "size is both in --set and in --sweep"),
        (["--sweep=top_p=1", "--param=top_p=1"], "both in --param and in --sweep"),
        (["--sweep=planted=[1,2"], "a bracket without its partner"),
        (["--sweep=rounds=1,2,0"], "found in the cell rounds=0"),
        ([f"--sweep=seed={','.join(map(str, range(257)))}"], "257 cells"),
        (["--sweep=extra_headers.X-Team=secret-one"], "may hold a key"),
        (["--sweep=param.user=a,secret-0123456789"], "may hold a key"),
    ],
)
def test_bad_input_is_refused_before_any_call(model, monkeypatch, arguments, message):
    monkeypatch.setenv("SOME_API_KEY", "secret-0123456789")
    said = run(*COUNCIL, model.agent, *arguments, status=2).stderr
    assert message in said
    assert "secret-" not in said
    assert not model.requests
    assert not Path("r").exists()


def test_a_folder_holds_one_run_or_one_sweep_and_one_command_at_a_time(model):
    command = [*own_task(), model.agent, "--limit=1"]
    Path("sweep.json").write_text('{"of": "another tool"}')
    run(*command, "--out=all/plain")
    run(*command, "--sweep=temperature=1")
    before = Path("r/sweep.json").read_text()
    for arguments, message in [
        (["--sweep=mark=1", "--out=all/plain"], "all/plain holds a run that is no sweep"),
        (["--sweep=mark=1", "--out=all"], "all/plain holds a run that is no sweep"),
        ([], "holds a sweep over temperature"),
        (["--out", cells()["1",]], "is inside a sweep"),
        (["--sweep=temperature=0,1", "--seed=1"], "the seed was 0 and is now 1"),
    ]:
        assert message in run(*command, *arguments, status=2).stderr
    with FileLock("r/run.lock"):
        assert "already running" in run(*command, "--sweep=temperature=0", status=2).stderr
    Path("r/shared.sqlite").write_text("not a database" * 100)
    assert "Delete it" in run(*command, "--sweep=temperature=0,1", status=2).stderr
    assert len(model.requests) == 2
    assert Path("r/sweep.json").read_text() == before
