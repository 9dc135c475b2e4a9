"""On a cluster a run is what it is in one process, whatever dies on the way."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
from clusters import Cluster
from fake_server import KEY, completion, failure, usage
from support import (
    ARENA,
    ROOT,
    SINGLE,
    branch_of,
    configure,
    json_lines,
    outline,
    quick_cli,
    replies_of,
    steady,
    wait_until,
    write_items,
    write_lines,
)

import arena

# It logs each call, and from the 30th on waits for as long as the file `hold` exists.
AGENT = """
import os, random, time

def agent(request):
    branch = request.facts.get("verdict") or request.facts.get("peer_answers", "-")[0]
    with open(HOME + "/calls", "a") as log:
        log.write(f"{os.getpid()} {request.item} {request.node} {branch}\\n")
    print("chatter")
    while os.path.exists(HOME + "/hold") and len(open(HOME + "/calls").readlines()) >= 30:
        time.sleep(0.05)
    draws = random.Random(request.sampling_seed)
    return {"answer": draws.choice("AB"), "confidence": draws.random(), "belief": draws.random()}
"""
ITEMS, AT_ONCE = 20, 4
COMMAND = ["run", "--agent", "agent.py:agent", "--limit", ITEMS, "--concurrency", AT_ONCE]
COMMAND += ["--items", "builtin"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.add_workers(2, env={"ARENA_API_KEY": KEY})
        yield running.address


@pytest.fixture
def start():
    processes = []

    def start_command(*arguments):
        with Path("out").open("w") as out, Path("err").open("w") as err:
            processes.append(
                subprocess.Popen(
                    [*ARENA, *map(str, arguments)],
                    stdout=out,
                    stderr=err,
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                )
            )
        return processes[-1]

    yield start_command
    for process in processes:
        process.kill()
        process.wait()


def calls():
    lines = Path("calls").read_text().splitlines() if Path("calls").exists() else []
    return [tuple(line.split()) for line in lines]


def start_held(start, *flags):
    """Gives the process once it stands still at calls that wait, and those calls."""
    Path("agent.py").write_text(f"HOME = {str(Path.cwd())!r}{AGENT}")
    Path("hold").touch()
    process = start(*COMMAND, "--out", "r", *flags)
    wait_until(lambda: len(calls()) >= 30)
    wait_until(lambda: state() == (time.sleep(1) or state()))
    recorded = {(row["item"], row["node"], branch_of(row["facts"])) for row in replies_on_record()}
    return process, [call for call in calls() if call[1:] not in recorded]


def state():
    return calls(), replies_on_record()


def replies_on_record():
    rows = json_lines(quick_cli("export", "r").stdout) if calls() else []
    return [row for row in rows if row["role"] == "subject"]


def record_of(folder):
    return arena.load(folder).transitions.drop(columns=["started", "seconds"])


def check_nothing_was_lost_or_doubled(before, lost):
    assert 1 <= len(lost) <= AT_ONCE
    made = Counter(call[1:] for call in calls())
    assert len(made) == ITEMS * 5
    assert {call for call, times in made.items() if times > 1} == {call[1:] for call in lost}
    assert made.total() == ITEMS * 5 + len(lost)
    after = replies_on_record()
    assert all(row in after for row in before)
    assert quick_cli("export", "r", "--superseded").stdout == ""
    quick_cli(*COMMAND, "--out", "alone")
    assert record_of("r").equals(record_of("alone"))
    assert quick_cli("score", "r", "--json").stdout == quick_cli("score", "alone", "--json").stdout


def test_every_task_gives_the_same_record_and_scores(cluster):
    options = {"suite": "full", "agents": ["sim:ideal", "sim:random"], "limit": 4, "seed": 3}
    options["settings"] = {"revision.peers": "live"}
    alone, spread = arena.run(**options), arena.run(**options, scheduler=cluster)
    assert spread.complete
    assert spread.scores.task.nunique() >= 20
    columns = ["task", "agent", "metric"]
    assert spread.scores.sort_values(columns, ignore_index=True).equals(
        alone.scores.sort_values(columns, ignore_index=True)
    )
    by_episode = [
        record_of(run.path).sort_values("episode", kind="stable", ignore_index=True)
        for run in (alone, spread)
    ]
    assert by_episode[0].equals(by_episode[1])


def test_objects_wrappers_and_a_users_task_reach_the_workers(cluster):
    confidence = 0.7
    options = {
        "agents": {"closure": lambda _: {"answer": "B", "confidence": confidence}, "named": steady},
        "tasks": f"{ROOT}/examples/own_task.py:task",
        "wrap": "reflect",
        "limit": 6,
    }
    spread = arena.run(**options, scheduler=cluster)
    assert len(replies_of(spread)) == 6 * 2 * 2 * (1 + 3)
    assert record_of(spread.path).equals(record_of(arena.run(**options).path))


def test_a_users_graph_with_several_agents_gives_the_same_record_on_workers():
    options = {"tasks": f"{ROOT}/examples/debate.py:task", "items": write_items(3)}
    Path("agent.py").write_text(
        "agent = lambda r: f'Reason: {r.sampling_seed}\\nAnswer: {\"AB\"[r.sampling_seed % 2]}'"
    )
    options["agents"] = dict.fromkeys("abc", "agent.py:agent")
    spread = arena.run(**options, workers=1)
    # Three debaters in three rounds, and the moderator.
    assert Counter(replies_of(spread).status) == {"ok": 3 * (3 * 3 + 1)}
    assert record_of(spread.path).equals(record_of(arena.run(**options).path))


def test_the_early_stop_holds_across_workers(cluster, server):
    server.respond = lambda number, body: (200, completion("Who can say?"))
    command = ["run", "--agent", f"m@{server.url}", "--items", write_items(200)]
    assert "gave no answer" in quick_cli(*command, "--scheduler", cluster, status=1).stderr
    assert len(server.requests) <= 48


def test_inner_calls_on_a_worker_keep_to_the_cap(cluster, server):
    Path("agent.py").write_text(
        "from langchain_openai import ChatOpenAI\n"
        f"model = ChatOpenAI(model='fake', base_url='{server.url}', api_key='none')\n"
        "import arena\n"
        "def agent(request):\n"
        "    with arena.step('all', kind='model'):\n"
        "        return [model.invoke(request.messages) for _ in range(3)][-1]\n"
    )
    options = {"items": write_items(4), "settings": SINGLE, "concurrency": 1, "max_calls": 7}
    run = arena.run(agents="agent.py:agent", scheduler=cluster, **options)
    assert len(server.requests) == 7
    assert [each["input_tokens"] for each in replies_of(run).usage] == [30, 30]
    assert outline(replies_of(run).steps.iloc[0]) == "node:all(model:fake model:fake model:fake)"


def test_workers_compare_mathematics(cluster):
    keys = [r"2\sqrt{2}", r"-2\sqrt{2}"]
    items = write_lines("open.jsonl", [{"question": f"{x}?", "answers": [x]} for x in keys])
    run = arena.run(agents=lambda _: r"Answer: \sqrt{8}", items=items, scheduler=cluster)
    solos = run.transitions.query("node == 'solo'")
    assert dict(zip(solos.key, solos.correct, strict=True)) == {keys[0]: True, keys[1]: False}


def test_a_killed_worker_costs_only_its_calls_in_flight(start):
    process, in_flight = start_held(start, "--workers", 2)
    before, victim = replies_on_record(), in_flight[0][0]
    assert len({pid for pid, *_ in calls()} - {str(process.pid)}) == 2
    family = psutil.Process(process.pid).children(recursive=True)
    listening = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    os.kill(int(victim), signal.SIGKILL)
    Path("hold").unlink()
    assert process.wait(120) == 0
    assert "Traceback" not in Path("err").read_text()
    assert "chatter" not in Path("out").read_text()
    check_nothing_was_lost_or_doubled(before, [call for call in in_flight if call[0] == victim])


def test_a_killed_driver_takes_its_workers_with_it_and_resumes_elsewhere(start, cluster):
    process, in_flight = start_held(start, "--workers", 2)
    before, family = replies_on_record(), psutil.Process(process.pid).children(recursive=True)
    process.kill()
    Path("hold").unlink()
    wait_until(lambda: not any(map(is_alive, family)))
    quick_cli(*COMMAND, "--out", "r", "--scheduler", cluster)
    check_nothing_was_lost_or_doubled(before, in_flight)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_workers_make_no_call_without_their_driver(start, cluster, stop, status):
    process, in_flight = start_held(start, "--scheduler", cluster)
    before = replies_on_record()
    process.send_signal(stop)
    assert process.wait(60) == status
    assert "Traceback" not in Path("err").read_text()
    Path("hold").unlink()
    quick_cli(*COMMAND, "--out", "r", "--scheduler", cluster)
    check_nothing_was_lost_or_doubled(before, in_flight)


def test_the_key_is_the_workers_and_never_comes_back(cluster, server, capsys):
    server.respond = lambda number, _: (
        failure(400 if number == 1 else 429, f"Not now, {KEY}.")
        if number < 3
        else (200, completion(f"I saw {KEY}\nAnswer: A"))
    )
    run = arena.run(agents=f"fake@{server.url}", limit=6, scheduler=cluster, settings=SINGLE)
    assert {request["headers"]["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    replies = replies_of(run)
    assert Counter(replies.status) == {"ok": 15, "error": 1}
    assert list(replies.retries.explode().dropna()) == ["rate limit"]
    assert KEY.encode() not in (run.path / "run.sqlite").read_bytes()
    assert KEY not in capsys.readouterr().err


def test_a_key_that_only_the_driver_has_is_missed_before_any_call(cluster, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "only-on-the-driver")
    config = configure(f"fake@{server.url}", key_env='"MY_KEY"')
    with pytest.raises(arena.InputError, match=r"On the worker .*MY_KEY is not set"):
        arena.run(config=config, scheduler=cluster, out="r")
    assert not server.requests
    assert not Path("r").exists()


def test_the_caps_hold_across_workers(cluster, server):
    lock, loads = threading.Lock(), [0]

    def respond(number, body):
        with lock:
            loads.append(loads[-1] + 1)
        time.sleep(0.1)
        with lock:
            loads.append(loads[-1] - 1)
        return 200, completion() | {"usage": usage(10, 100)}

    server.respond = respond
    # Each reply costs ten cents.
    config = configure(f"fake@{server.url}", max_tokens=100, price="{ input = 0, output = 1000 }")
    options = {"config": config, "scheduler": cluster, "concurrency": 3, "limit": 40, "out": "r"}
    assert not arena.run(**options, max_calls=17).complete
    assert len(server.requests) == 17
    run = arena.run(**options, max_cost=3.05)
    assert len(server.requests) == len(replies_of(run)) == 30
    assert max(loads) == 3


def test_a_worker_sees_the_edited_files_of_the_next_run(cluster):
    Path("agent.py").write_text("import wording\nagent = lambda request: wording.REPLY")
    for letter, padding in (("A", ""), ("B", " ")):
        Path("wording.py").write_text(f"REPLY = 'Answer: {letter}'{padding}")
        run = arena.run(agents="agent.py:agent", limit=4, scheduler=cluster)
        assert set(replies_of(run).answer) == {letter}


def test_two_runs_at_once_never_share_a_module_that_differs(start, cluster):
    process, _ = start_held(start, "--scheduler", cluster)
    Path("other").mkdir()
    Path("other/agent.py").write_text("agent = lambda request: 'Answer: D'")
    with pytest.raises(arena.InputError, match="Another run on this cluster has its own module"):
        arena.run(agents="other/agent.py:agent", scheduler=cluster)
    Path("hold").unlink()
    assert process.wait(60) == 0


def test_an_agent_that_kills_its_workers_is_stopped_and_no_other(monkeypatch, capsys):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    Path("agent.py").write_text(
        "import os, time\n"
        "def deadly(request): os._exit(1)\n"
        "def slow(request): return time.sleep(0.2) or 'Answer: A'"
    )
    agents = ["deadly=agent.py:deadly", "slow=agent.py:slow"]
    run = arena.run(agents=agents, limit=2, workers=1, settings=SINGLE)
    assert Counter(replies_of(run).agent) == {"slow": 6}
    said = capsys.readouterr().err
    assert "deadly was stopped. Workers keep dying" in said
    assert "slow was stopped" not in said


def test_a_file_that_kills_its_worker_on_import_ends_the_run():
    Path("agent.py").write_text("import os; os._exit(1)")
    with pytest.raises(OSError, match="died or left while it loaded the agents"):
        arena.run(agents="agent.py:agent", workers=1)


def test_files_reach_a_late_worker_without_this_disk_and_a_lost_cluster_is_named(start, tmp_path):
    Path("code/helpers").mkdir(parents=True)
    Path("code/helpers/__init__.py").write_text("from .deep import REPLY")
    Path("code/helpers/deep.py").write_text("REPLY = 'Answer: C'")
    Path("code/tasks.py").write_text("import os\nPAUSE = float(os.environ['ONLY_ON_WORKERS'])")
    Path("code/agent.py").write_text(
        "import time\nfrom tasks import PAUSE\n"
        "def agent(request):\n"
        "    import helpers\n"
        f"    open({str(tmp_path / 'calls')!r}, 'a').write('call\\n')\n"
        "    time.sleep(PAUSE)\n"
        "    return helpers.REPLY"
    )
    Path("elsewhere").mkdir()
    with Cluster("elsewhere") as late:
        process = start(
            "run",
            "--agent=code/agent.py:agent",
            "--items=builtin",
            "--out=r",
            "--scheduler",
            late.address,
        )
        wait_until(lambda: "no worker yet" in Path("err").read_text())
        Path("code").rename("gone")
        late.add_workers(1, env={"ONLY_ON_WORKERS": "0.2"})
        wait_until(lambda: len(calls()) > 20 or process.poll() is not None)
    assert process.wait(120) == 1
    assert "The cluster was lost" in Path("err").read_text()
    assert "Traceback" not in Path("err").read_text()
    assert {row["answer"] for row in replies_on_record()} == {"C"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "Bad value 0 for workers"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "Give only one"),
        ({"scheduler": "smoke://signals"}, "Cannot join a Dask scheduler at smoke://signals"),
        ({"workers": 2, "agents": "absent.py:agent"}, "absent.py does not exist"),
        (
            {"workers": 2, "agents": {"locked": lambda _, lock=threading.Lock(): "A"}},  # noqa: B008
            "locked cannot be sent to a worker.*file.py:name",
        ),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(arena.InputError, match=message):
        arena.run(**{"agents": "sim:ideal"} | options)


def test_a_fault_in_an_agents_file_is_named_with_its_line(cluster):
    Path("agent.py").write_text("\n1 / 0")
    with pytest.raises(arena.InputError, match=r"On the worker.*line 2\): ZeroDivisionError"):
        arena.run(agents="agent.py:agent", scheduler=cluster)


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(arena.InputError, match=r"--workers needs Dask.*\[cluster\]"):
        arena.run(agents="sim:ideal", workers=2)


def test_a_dry_run_starts_no_cluster():
    result = quick_cli(
        "run", "--agent=sim:ideal", "--scheduler=smoke://signals", "--limit=9", "--dry-run"
    )
    assert f"{arena.dry_run(agents='sim:ideal', limit=9).calls.item():,}" in result.stdout


def test_a_worker_stores_a_reply_and_then_its_reading(cluster):
    Path("chat.py").write_text(
        "def bot(request):\n    return 'Oh yes, I think so.'\n\n"
        "def reader(request):\n    return {'answer': 'yes'}\n"
    )
    settings = SINGLE | {"reply_format": False}
    run = arena.run(
        agents="chat.py:bot",
        reader="chat.py:reader",
        items=write_items(2),
        settings=settings,
        scheduler=cluster,
    )
    own = replies_of(run).query("role == 'subject'")
    assert list(own.correct) == [True] * 6 and set(own.read_by) == {"chat.py:reader (reader)"}
