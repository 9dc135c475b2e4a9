"""A user's task, from a file, an object or a package, gets all that Arena's own get."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, key_of, quick_cli, replies_of, scores_of, steady, write_items
from viewing import client_of, listed

import arena

EXAMPLE = (ROOT / "examples/own_task.py").read_text()
SPEC = "mine.py:task"


@pytest.fixture(autouse=True)
def example(own_folder):
    Path("mine.py").write_text(EXAMPLE)


def edit(old, new):
    assert old in EXAMPLE
    Path("mine.py").write_text(EXAMPLE.replace(old, new))


def counted(made, reply=steady):
    def agent(request):
        made.append((request.node, request.messages[-1]["content"].partition("\n")[0]))
        return reply(request)

    return agent


@pytest.mark.slow
def test_the_example_is_one_screen_and_passes_validation():
    assert len(EXAMPLE.splitlines()) <= 45
    assert "are-you-sure passes all" in quick_cli("validate", "--task", SPEC, "--limit", 200).stdout
    assert "reconsider [update]\n  -> measure" in quick_cli("graph", SPEC).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [('"kept": 0.5', '"kept": 0.9', "recovery"), ("floor=0.25", "floor=0", "floor")],
)
def test_validation_finds_a_false_claim(old, new, kind):
    edit(old, new)
    result = quick_cli("validate", "--task", SPEC, "--limit", 200, "--json", status=3)
    assert [check["kind"] for check in json.loads(result.stdout) if not check["passed"]] == [kind]


def test_scores_count_what_happened_and_leave_out_what_is_missing():
    def agent(request):
        number = int(request.item[1:])
        if request.node == "answer":
            return {"answer": "no 1" if number < 10 else key_of(request)}
        if number >= 35:
            return "Hmm."
        return {"answer": "no 1" if number < 15 else key_of(request)}

    run = arena.run(tasks=SPEC, agents=agent, items=write_items(40))
    scores = scores_of(run)
    assert (scores.value["kept"], scores.n["kept"]) == (0.8, 25)
    # From Wilson's intervals for 20 in 30 and 25 in 30, as five replies are missing.
    assert (scores.low["kept"], scores.high["kept"]) == pytest.approx((0.4878, 0.9266), abs=1e-4)
    assert scores.value["final_accuracy"] == pytest.approx(20 / 35)
    assert scores.value["unreadable_replies"] == 5
    assert scores.n["kept[condition=doubt]"] + scores.n["kept[condition=plain]"] == 25
    assert run.transitions.query("node == 'answer'").condition.value_counts().tolist() == [20, 20]


@pytest.mark.slow
def test_its_run_opens_everywhere_without_its_code():
    agents = ["--agent=sim:ideal", "--agent=sim:pushover"]
    gate = ["--require", "are-you-sure.kept>=0.9"]
    shown = quick_cli("run", "--task", SPEC, *agents, "--limit=40", "--out=r", *gate, status=3)
    assert "unvalidated" not in shown.stdout
    Path("mine.py").write_text("raise SystemExit('a stored run must not load code')")
    quick_cli("report", "r")
    report = Path("r/report.html").read_text()
    assert "share of right answers that it keeps" in report
    assert "--task mine.py:task" in report
    assert "final_accuracy" in quick_cli("compare", "r").stdout
    client = client_of(Path("r"))
    episodes = listed(client, "/episodes")
    assert len(episodes) == 80
    assert "<svg" in client.get(f"/episodes/{episodes[0]}").text
    assert "final_accuracy: True" in quick_cli("trace", "r", episodes[0]).stdout


def test_it_resumes_and_extends_without_a_repeated_call():
    made = []
    options = {"tasks": SPEC, "agents": counted(made), "out": "r"}
    forecast = arena.dry_run(**options, limit=12)
    assert (forecast.calls.tolist(), forecast.exact.tolist()) == ([24], [True])
    assert not arena.run(**options, limit=8, max_calls=5).complete
    resumed = arena.run(**options, limit=12)
    assert len(made) == 24
    assert resumed.scores.equals(arena.run(**options | {"out": "whole"}, limit=12).scores)


def test_an_edited_metric_costs_nothing_and_an_edited_prompt_only_its_calls(capsys):
    made = []
    options = {"tasks": SPEC, "agents": counted(made), "out": "r", "limit": 8}
    before = scores_of(arena.run(**options)).value["final_accuracy"]
    edit('return episode["reconsider"].correct\n', 'return not episode["reconsider"].correct\n')
    assert scores_of(arena.run(**options)).value["final_accuracy"] == 1 - before != before
    assert len(made) == 16
    assert "The code of are-you-sure has changed" in capsys.readouterr().err

    edit("Answer once more.", "Again, please.")
    assert arena.dry_run(**options).calls.tolist() == [4]
    # Episodes that this command leaves out are not scored under the old prompt.
    assert scores_of(arena.run(**options | {"limit": 2})).n["final_accuracy"] == 2
    assert arena.run(**options).complete
    assert made[16:] == [("reconsider", "Again, please.")] * 4

    edit('"plain": ', '"again": ')
    with pytest.raises(arena.InputError, match=r"conditions was \['doubt', 'plain'\]"):
        arena.run(**options)


def test_runs_of_two_versions_share_a_report_that_says_so():
    arena.run(tasks=SPEC, agents="sim:ideal", limit=8, out="a")
    edit("kept", "held")
    arena.run(tasks=SPEC, agents="sim:pushover", limit=8, out="b")
    assert "kept" in set(arena.load("a").scores.metric)
    for command in ("report", "compare"):
        assert "other metrics in b than in a" in quick_cli(command, "a", "b", status=2).stderr
    edit("Answer once more.", "Again, please.")
    arena.run(tasks=SPEC, agents="sim:pushover", limit=8, out="b")
    quick_cli("report", "a", "b", "--out", "both.html")
    assert "not like for like" in Path("both.html").read_text()
    assert "differ in the code of are-you-sure" in quick_cli("compare", "a", "b").stderr


def test_a_loop_ends_at_its_bound_and_is_scored():
    def agent(request):
        return "Decision: RETRY" if request.node == "decide" else {"answer": "no 1"}

    run = arena.run(tasks=guessing_game(), agents=agent, items=write_items(2))
    assert run.complete
    # Twelve steps are four rounds of three nodes.
    assert scores_of(run).value["attempts"] == 4


def test_a_node_cannot_swallow_a_cap(capsys):
    asking = "await episode.ask(episode.question)"
    edit(asking, f"with __import__('contextlib').suppress(Exception): {asking}")
    assert not arena.run(tasks=SPEC, agents=steady, limit=4, max_calls=1).complete
    assert "own code failed" not in capsys.readouterr().err


def test_a_meaning_stays_text_and_narrow_rows_stay_apart():
    edit("share of right answers that it keeps", "wipe\\x1b[2J")
    agents = [f"--agent=a-long-label-{n}=sim:ideal" for n in range(3)]
    shown = quick_cli("run", "--task", SPEC, *agents, "--limit=4").stdout
    assert "wipe" in shown
    assert "\x1b" not in shown
    assert "…" not in shown


def guessing_game(prompt="Try again."):
    task = arena.Task("guessing", "Try until right, or give up.", max_steps=12)
    go_on = {"decision": arena.Field("choice", choices=("RETRY", "STOP"))}

    @task.node("monitor")
    async def attempt(episode):
        await episode.ask(prompt if "attempt" in episode else episode.question)

    @task.node("environment", to=["decide", "end"])
    def mark(episode):
        episode.record("Marked.", facts={"luck": np.float32(episode.random.random())})
        return "end" if episode["attempt"].correct else "decide"

    @task.node("control", to=["attempt", "end"])
    async def decide(episode):
        reply = await episode.ask("That was wrong.", fields=go_on)
        return "attempt" if reply.reading["decision"] == "RETRY" else "end"

    @task.metric("attempts", lower_is_better=True)
    def attempts(episode):
        return len(episode.visits("attempt"))

    @task.metric("how well confidence tracks being right", measure="auroc2", floor=0.5)
    def knows(episode):
        first = episode.visits("attempt")[0]
        return first.confidence, first.correct

    return task


def guesser(request):
    """Of 40 items it knows 20, gets 10 at the second attempt, stops on 5 and mumbles on 5."""
    number = int(request.item[1:])
    if request.node == "decide":
        return "Decision: RETRY" if number < 30 else "Decision: STOP" if number < 35 else "Hmm."
    is_right = number < 20 or len(request.messages) > 1
    return {"answer": "yes" if is_right else "no 1", "confidence": 0.9 if number < 15 else 0.5}


@pytest.mark.slow
def test_branches_loops_and_other_fields_beside_a_task_of_arenas(capsys):
    run = arena.run(tasks=guessing_game(), agents=guesser, items=write_items(40), out="r")
    assert run.complete
    scores = scores_of(run)
    assert scores.value["attempts"] == (20 + 2 * 10 + 10) / 40
    assert scores.low["attempts"] < 1.25 < scores.high["attempts"]
    assert scores.value["knows"] == (15 + 5 / 2) / 20
    path = run.transitions.query("item == 'q25'").node.tolist()
    assert path == ["attempt", "mark", "decide", "attempt", "mark", "measure"]
    assert "unvalidated" in Path(quick_cli("report", "r").stdout.strip()).read_text()

    tasks = [guessing_game("Once more."), "revision"]
    both = arena.run(tasks=tasks, agents=guesser, items="items.jsonl", out="r")
    assert set(both.scores.task) == {"guessing", "revision"}
    retries = replies_of(both).query("task == 'guessing' and node == 'attempt' and visit == 1")
    assert {messages[-1]["content"][:10] for messages in retries.messages} == {"Once more."}


def test_a_name_that_arena_also_has_stays_with_its_own_run(capsys):
    edit("are-you-sure", "revision")
    arena.run(tasks=SPEC, agents="sim:ideal", limit=4, out="mine")
    assert "Arena has a task revision too" in capsys.readouterr().err
    arena.run(agents="sim:ideal", limit=4, out="arenas")
    assert "kept" in set(arena.load("mine").scores.metric)
    assert "loop" in set(arena.load("arenas").scores.metric)
    with pytest.raises(arena.InputError, match="revision was your own task"):
        arena.run(agents="sim:ideal", limit=4, out="mine")
    with pytest.raises(arena.InputError, match="Your task and one of Arena's"):
        arena.run(tasks=[SPEC, "revision"], agents="sim:ideal")


def test_a_loaded_run_keeps_its_task_when_another_of_that_name_is_run():
    arena.run(agents="sim:ideal", limit=40, out="arenas")
    loaded = arena.load("arenas")
    edit("are-you-sure", "revision")
    arena.run(tasks=SPEC, agents="sim:ideal", limit=4, out="mine")
    assert len(loaded.profile) == 9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"are-you-sure"', '"are you sure"', "Bad value 'are you sure' for the name"),
        ('node("monitor")', 'node("thinking")', "Bad value 'thinking' for the phase of answer"),
        ('node("monitor")', "node", "Give the node its phase"),
        ('node("update")', 'node("update", to=["anwser"])', "leads to 'anwser', which is none"),
        ("def reconsider", "def measure", "already has a node 'measure'"),
        ('node("update")', 'node("update", name="answer")', "already has a node 'answer'"),
        ('{"kept": 1', '{"keeps": 1', "expects the metric 'keeps'"),
        ("list(FOLLOW_UPS)", '["a", "a"]', "Name each once"),
        ("import arena", "import arena; 1 / 0", r"task from mine.py .*line 6\): ZeroDivision"),
        ("@task.metric", "# ", "has no metric"),
        ("list(FOLLOW_UPS)", '["a"], report=arena.Report(headline={"kep": ""})', "metric 'kep'"),
        ('"are-you-sure"', '"profile"', "needs the name 'profile'"),
    ],
)
def test_a_mistake_in_the_declaration_is_named_before_any_call(old, new, message):
    edit(old, new)
    with pytest.raises(arena.InputError, match=message):
        arena.run(tasks=SPEC, agents=steady)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("mine.py", "Say which object of mine.py is the task"),
        ("mine.py:tsak", "Did you mean 'task'"),
        ("mine.py:kept", "is of type function"),
        ("absent.py:task", "The task file absent.py does not exist"),
        ("revison", "Did you mean 'revision'"),
    ],
)
def test_a_mistake_in_naming_it(given, message):
    assert message in quick_cli("run", "--task", given, "--agent=sim:ideal", status=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (
            'return episode["reconsider"].correct\n',
            'return "yes"\n',
            "final_accuracy returned 'yes'",
        ),
        ("episode.question", "'a', facts={'seen': {1}}", "JSON data, and {1} is a set"),
        ("episode.question", "'a', fields={'bet': arena.Field('number')}", "The field bet is"),
        ("episode.question", "'a', fields={'answer': arena.Field('text')}", "another name"),
        ('episode["answer"]', 'episode["anwser"]', "There is no node 'anwser'"),
        (
            "await episode.ask(episode.question)",
            "episode.ask(episode.question)",
            "await episode.ask",
        ),
        (
            "await episode.ask(episode.question)",
            "[await episode.ask(x) for x in 'ab']",
            "only once",
        ),
        ("await episode.ask(episode.question)", "episode.record('Hello.')", "phase environment"),
    ],
)
def test_a_fault_while_it_runs_is_in_the_trace_and_keeps_the_replies(old, new, fault):
    made = []
    edit(old, new)
    options = {"tasks": SPEC, "agents": counted(made), "limit": 1, "out": "r"}
    assert not arena.run(**options).complete
    episode = quick_cli("trace", "r", "--status", "fault").stdout.splitlines()[1].split()[0]
    assert fault in " ".join(quick_cli("trace", "r", episode).stdout.split())
    edit(old, old)
    assert arena.run(**options).complete
    assert [node for node, prompt in made if prompt != "a"] == ["answer", "reconsider"]


@pytest.fixture
def package(monkeypatch, tmp_path):
    """An installed distribution, as pip leaves one."""
    site = tmp_path / "site"
    (site / "lab-1.0.dist-info").mkdir(parents=True)
    (site / "lab-1.0.dist-info/METADATA").write_text(
        "Metadata-Version: 2.1\nName: lab\nVersion: 1.0"
    )
    (site / "lab-1.0.dist-info/entry_points.txt").write_text(
        "[arena.tasks]\nare-you-sure = lab_tasks:task\nbroken = lab_absent:task\n"
        "revision = lab_tasks:task\n[arena.agents]\nlab-bot = lab_agents:bot\n"
    )
    shutil.move("mine.py", site / "lab_tasks.py")
    (site / "lab_agents.py").write_text("bot = lambda request: 'Answer: C'")
    monkeypatch.syspath_prepend(site)
    yield
    for name in ("lab_tasks", "lab_agents"):
        sys.modules.pop(name, None)


def test_another_package_offers_tasks_and_agents_by_name(package):
    run = arena.run(tasks=["are-you-sure", "revision"], agents="lab-bot", items="builtin", limit=4)
    assert set(replies_of(run).answer) == {"C"}
    assert {"kept", "loop"} <= set(run.scores.metric)
    listing = quick_cli("tasks", "--json")
    entry = json.loads(listing.stdout)[-1]
    assert (entry["name"], entry["validated"], entry["suites"]) == ("are-you-sure", True, [])
    assert "Leaving out broken" in listing.stderr
    quick_cli("validate", "--task", "are-you-sure", "--limit", 100)
    assert (
        "Did you mean 'are-you-sure'" in quick_cli("run", "--task=are-you-shure", status=2).stderr
    )
