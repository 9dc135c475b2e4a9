import os
import shutil
from pathlib import Path

import pytest
from llama_server import serve
from support import cli, configure, scores_of

import arena

LIMIT = 16
BRIEF = 4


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
