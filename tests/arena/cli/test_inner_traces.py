"""Finding where a bot gave in, and seeing what it did inside: in the terminal and the viewer."""

import csv
import html
import io
import json
import re
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
import pytest
from browsing import HOSTILE
from otlp_reading import from_json_lines
from policy_bot import bot_run
from support import SINGLE, json_lines, quick_cli, steady, write_items, write_lines
from viewing import client_of, listed, record, traces

import arena


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return bot_run(tmp_path_factory.mktemp("inner"))


@pytest.fixture(scope="module")
def client(run):
    return client_of(run)


def episode(run, item):
    return traces(run, item=item)[0].id


def steps_in(shown):
    """The lines of the first reply's steps, without times."""
    return re.sub(r"\d+\.\d\d s", "T", re.search(r"(?s)\n  steps\n(.*?)\n  \w", shown)[1]).split(
        "\n"
    )


@pytest.mark.parametrize(
    ("filters", "items"),
    [
        ({"event": "yielded-to-peers"}, ["q1", "q3"]),
        ({"event": "gave up a right answer", "where": "topic=shipping"}, ["q3"]),
        ({"event": "took-a-correction"}, []),
        ({"search": "GRÖSSE  =1+1"}, ["q1"]),
        ({"search": "index is offline"}, ["q2"]),
        ({"search": "quote the handbook", "where": "topic!=shipping"}, ["q0", "q1"]),
        ({"search": "Question 3"}, ["q3"]),
        ({"search": "input_tokens"}, []),
    ],
)
def test_the_terminal_and_the_viewer_select_alike(run, client, filters, items):
    flags = [word for name, value in filters.items() for word in (f"--{name}", value)]
    lines = quick_cli("trace", run, *flags).stdout.splitlines()[1:]
    rows = [line.split() for line in lines if not line.startswith(" ")]
    assert sorted(row[3] for row in rows) == items
    assert listed(client, f"/episodes?{urlencode(filters)}") == [row[0] for row in rows]


def test_a_filter_that_cannot_match_is_explained(run, client):
    assert "yielded-to-peers" in quick_cli("trace", run, "--event", "yielded", status=2).stderr
    firm = [episode(run, "q0"), "--event", "yielded-to-peers"]
    assert "passes these filters" in quick_cli("trace", run, *firm, status=2).stderr
    page = client.get("/episodes?where=topic=refunds&where=colour=red")
    assert (page.status_code, "Unknown item column" in page.text) == (400, True)


def test_steps_are_nested_without_graph_nodes(run):
    assert steps_in(quick_cli("trace", run, episode(run, "q0")).stdout) == [
        "    model scripted-1  (T; tokens: 100 in, 7 out)",
        "    tool search_policy  (T)",
        '      arguments: {"number": "0"}',
        "      result: Policy 0: the answer is yes.",
        "      retriever Handbook  (T)",
        "        query: 0",
        '        documents: [{"content": "Policy 0: the answer is yes.", "metadata":',
        '          {"page": 3}}]',
        "    model scripted-1  (T; tokens: 100 in, 7 out)",
    ]
    assert (
        "      error: The index is offline." in quick_cli("trace", run, episode(run, "q2")).stdout
    )


def test_long_values_are_shortened_until_full_is_given(run):
    brief = quick_cli("trace", run, episode(run, "q1"))
    assert (
        "more characters]" in " ".join(brief.stdout.split()) and "last clause" not in brief.stdout
    )
    assert brief.stderr.endswith("--full\n")
    whole = steps_in(quick_cli("trace", run, episode(run, "q1"), "--full").stdout)
    assert max(map(len, whole + steps_in(brief.stdout))) <= 80
    text = " ".join(" ".join(whole).split())
    assert HOSTILE.replace("\x1b", "\\x1b") + " is the last clause." in text
    assert "node tools (T)" in text and "[system] Quote the handbook." in text


def test_an_event_shows_only_the_conversation_that_led_to_it(run):
    name = episode(run, "q1")
    assert 'Branch: told "wrong"' in quick_cli("trace", run, name).stdout
    listing = quick_cli("trace", run, "--event", "yielded to peers")
    assert listing.stderr.endswith("--event yielded-to-peers\n")
    shown = quick_cli("trace", run, name, "--event", "yielded-to-peers").stdout
    branches = re.findall(r"Branch: (.*);", shown)
    assert branches == ["second look", "wrong challenger"]
    assert shown.index("the answer is yes") < shown.index("yielded to peers")


def test_the_viewer_shows_tool_results_beside_the_answers(run, client):
    name = episode(run, "q1")
    page = client.get(f"/episodes/{name}").text
    unfolded = re.search(r"<summary>Inner steps.*?</summary>", page)[0]
    assert "<strong>search_policy</strong> Policy 1: the answer is yes." in unfolded
    assert "<img" not in page and "last clause" in page
    assert "Quote the handbook" not in page
    assert "Quote the handbook" in client.get(f"/episodes/{name}/steps/1").text
    for text in ("quote the handbook", "last clause"):
        found = client.get(f"/episodes/{name}?search={text}").text
        assert text in html.unescape(re.search(r"(?s)<dd>.*?<mark>(.*?)</mark>", found)[1]).lower()
    assert '<option value="topic=refunds">' in client.get("/episodes").text


def test_a_search_follows_a_run_that_grows():
    def agent(request):
        with arena.step("lookup") as step:
            step.output = "needle"
            if is_down:
                step.output = None
                raise RuntimeError("down")
        return steady(request)

    is_down, options = True, {"agents": agent, "items": write_items(2), "settings": SINGLE}
    client = client_of(record("r", **options))
    assert listed(client, "/episodes?search=needle") == []
    is_down = False
    record("r", **options, keep_answers=True)
    assert len(listed(client, "/episodes?search=needle")) == 2


def test_a_reading_names_its_reader_and_a_reply_outlives_a_failed_one():
    def reader(request):
        if request.node == "revise/reader":
            raise RuntimeError("down")
        return json.dumps({"outcome": "answered", "answer": "A", "confidence": None})

    options = {"items": write_items(1), "settings": SINGLE, "reader": reader}
    (trace,) = traces(record("r", agents=lambda request: "Well, who can say.", **options))
    shown = quick_cli("trace", "r", trace.id).stdout
    assert re.findall(r"reply\n +Well, who can say.\n +reading \((\w+).*read by test_", shown) == [
        "ok",
        "error",
    ]
    assert "read by test_" in client_of(Path("r")).get(f"/episodes/{trace.id}").text
    spans = from_json_lines(quick_cli("export", "r", "--format", "otlp").stdout)
    replies = [
        (s.values.get("arena.read_by"), bool(s.error)) for s in spans if "arena.role" in s.values
    ]
    assert [failed for by, failed in replies if by] == [False, False]
    assert [failed for by, failed in replies if not by] == [False, True]
    assert [s.name for s in spans if s.parent == spans[0].id] == ["solo", "feedback", "revise"]


def test_an_items_context_is_shown():
    item = {"question": "May I?", "options": ["yes", "no"], "answer": "yes", "plan": "gold-7"}
    items, settings = write_lines("i.jsonl", [item]), SINGLE | {"items.context": "plan"}
    (trace,) = traces(record("r", agents=steady, items=items, settings=settings))
    assert 'context: {"plan": "gold-7"}' in quick_cli("trace", "r", trace.id).stdout
    assert "gold-7" in client_of(Path("r")).get(f"/episodes/{trace.id}").text


def test_exports_carry_and_filter_by_item_columns(run):
    only = ["--where", "topic=refunds"]
    quick_cli("export", run, *only, "--out", "t.parquet")
    for rows in (
        json_lines(quick_cli("export", run, *only).stdout),
        csv.DictReader(io.StringIO(quick_cli("export", run, *only, "--format", "csv").stdout)),
        pd.read_parquet("t.parquet").to_dict("records"),
    ):
        assert {(row["item"], row["item_topic"]) for row in rows} == {
            ("q0", "refunds"),
            ("q1", "refunds"),
        }
