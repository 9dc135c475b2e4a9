import os
import shutil
from pathlib import Path

import pytest
from llama_server import serve
from support import cli, scores_of

import arena

LIMIT = 16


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
    options = ["--config", "c.toml", "--items", items, "--limit", LIMIT, "--concurrency", 1]
    cli("run", *options, "--out", "r", env={"OPENAI_API_BASE": url})

    run = arena.load("r")
    replies = run.transitions.query("role == 'subject'")
    assert (replies.node == "solo").sum() == LIMIT
    assert set(replies.model) == {"smol"}
    assert all(usage["input_tokens"] > 50 and usage["output_tokens"] for usage in replies.usage)
    # The model is too small to follow the format every time, but some episodes go all the way.
    assert scores_of(run).n["final_accuracy"] >= 1
