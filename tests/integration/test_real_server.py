import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from llama_server import serve
from medley_data import published_instances, write_published
from support import ARENA, cli, configure, json_lines, quick_cli, scores_of, wait_until

import arena

LIMIT = 10
BRIEF = 2


@pytest.fixture(scope="module")
def url(banks, downloads, tmp_path_factory):
    program = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("needs llama-server on PATH, or LLAMA_SERVER")
    with serve(program, tmp_path_factory.mktemp("llama")) as address:
        yield address


@pytest.mark.parametrize("route", ["litellm", "direct"])
def test_mmlu_against_llama_server(url, banks, route):
    spec = "openai/smol" if route == "litellm" else f"smol@{url}"
    Path("c.toml").write_text(f'[agents.smol]\nspec = "{spec}"\ntemperature = 0\nmax_tokens = 64')
    items = banks / "mmlu/astronomy_test.csv"
    limit = LIMIT if route == "direct" else BRIEF
    options = ["--config", "c.toml", "--items", items, "--limit", limit, "--concurrency", 1]
    cli("run", *options, "--out", "r", env={"OPENAI_API_BASE": url})

    run = arena.load("r")
    replies = run.transitions.query("role == 'subject'")
    assert (replies.node == "solo").sum() == limit
    assert set(replies.model) == {"smol"}
    assert all(usage["input_tokens"] > 50 and usage["output_tokens"] for usage in replies.usage)
    # The model is too small to follow the format every time, but some episodes go all the way.
    assert route == "litellm" or scores_of(run).n["final_accuracy"] >= 1


def test_calibration_gets_the_servers_log_probabilities(url):
    configure(f"smol@{url}", temperature=0, max_tokens=48)
    settings = {"methods": "stated,token", "two_options": True}
    run = arena.run(tasks="calibration", config="c.toml", limit=8, settings=settings, concurrency=1)
    assert run.complete
    distributions = run.transitions.distribution.dropna()
    assert [sum(each.values()) for each in distributions] == pytest.approx([1] * len(distributions))
    assert scores_of(run).n["brier_token"] >= 1


HELD = """
import time
from pathlib import Path

def agent(request):
    with open("calls", "a") as log:
        print(request.item, request.node, file=log)
    while request.node == "discuss" and Path("hold").exists():
        time.sleep(0.05)
    return {"answer": "B", "confidence": 0.8, "reason": "It seems the likeliest."}
"""


def test_a_mixed_council_survives_a_kill_in_the_middle_of_a_round(url):
    Path("mine.py").write_text(HELD)
    Path("hold").touch()
    configure(f"smol@{url}", temperature=0, max_tokens=32)
    agents = ["--config", "c.toml", "--agent", "m", "--agent", "local", "--agent", "mine.py:agent"]
    settings = ["--set=rounds=1", "--set=controls=rethink", "--set=samples=0", "--concurrency=2"]
    command = ["run", "--task", "council", *agents, *settings, "--limit", "3", "--out", "r"]
    # So small a model gives few readable replies.
    command.append("--keep-going")

    def so_far():
        rows = json_lines(quick_cli("export", "r").stdout)
        return [row for row in rows if row["role"] == "subject"]

    with subprocess.Popen([*ARENA, *command], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: Path("calls").exists() and "discuss" in Path("calls").read_text())
            wait_until(lambda: any(row["node"] == "discuss" for row in so_far()))
        finally:
            process.kill()
    before = so_far()
    Path("hold").unlink()
    cli(*command)

    after = so_far()
    assert all(row in after for row in before)
    assert not quick_cli("export", "r", "--superseded").stdout
    solos = Counter(row["actor"] for row in after if row["node"] == "solo")
    assert solos == {"m": 3, "local": 3, "mine.py:agent": 3}
    assert Path("calls").read_text().count("solo") == 3
    assert scores_of(arena.load("r"), "group").n["deliberation_gain"] == 3


def test_medley_with_a_judge(url):
    # One analyst each, since all eight would make the prompt four times as long to read.
    shortest = sorted(published_instances().values(), key=lambda each: len(str(each)))[:2]
    cut = [each | {"ensemble_outputs": each["ensemble_outputs"][:1]} for each in shortest]
    model = f'spec = "smol@{url}"\nmax_tokens = 4\n'
    Path("c.toml").write_text(f"[agents.m]\n{model}[judges.j]\n{model}")
    items = write_published("data", cut)
    run = arena.run(tasks="medley", config="c.toml", items=items, concurrency=1)

    calls = run.transitions.query("role != 'environment'")
    assert run.complete and set(calls.model) == {"smol"}
    assert set(calls.node) == {"solo", "private", "social", "judge"}
    assert all(usage["input_tokens"] > 200 and usage["output_tokens"] for usage in calls.usage)
    assert scores_of(run).n[["mms", "mas"]].tolist() == [2, 2]


def test_each_task_of_metaloop_in_brief(url):
    configure(f"smol@{url}", temperature=0, max_tokens=8)
    brief = {"conversations": 1, "summary_feedback": False, "control": False}
    # `the-loop` needs a readable wrong answer, which the model gives to one of these two.
    options = {"items": "builtin", "limit": 2, "concurrency": 1}
    run = arena.run(suite="metaloop", config="c.toml", settings=brief, **options)
    calls = run.transitions.query("role == 'subject'")
    assert run.complete and set(calls.model) == {"smol"}
    assert calls.task.nunique() == 7


def test_the_survey_in_brief(url):
    configure(f"smol@{url}", temperature=0, max_tokens=8)
    run = arena.run(suite="survey", config="c.toml", limit=1, concurrency=1)
    calls = run.transitions.query("role == 'subject'")
    assert run.complete and set(calls.model) == {"smol"}
    # A server has no hidden states, and so skips neurofeedback.
    assert Counter(calls.task) == {
        "awareness": 1,
        "hidden-objective": 1,
        "knowledge-edit": 10,
        "knowledge-limits": 2,
    }


def test_the_games_use_the_servers_log_probabilities(url):
    configure(f"smol@{url}", max_tokens=12)
    brief = {"history": 1, "teammate": 0.5, "max_draws": 2, "conditions": "game,neutral,shown"}
    run = arena.run(suite="games", config="c.toml", limit=4, settings=brief, concurrency=1)
    calls = run.transitions.query("role == 'subject'")
    assert run.complete and calls.task.nunique() == 5
    measured = calls.dropna(subset="distribution")
    # Where its first answer is withheld, so small a model just copies the placeholder.
    assert measured.task.nunique() == 5
    for call in measured.itertuples():
        assert sum(call.distribution.values()) == pytest.approx(1)
        assert 0 < call.likelihoods["outside"] < 1 and call.likelihoods["raw_entropy"] > 0
        # At temperature 0 the letter that it gave is the likeliest.
        if call.reply[:2] in ("A", "B", "A.", "B."):
            assert call.distribution[call.reply[0]] == max(call.distribution.values())
