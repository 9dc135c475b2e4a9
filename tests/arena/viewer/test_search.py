"""Searching, sorting and filtering, alike in the viewer and in `arena trace`."""

import html
import json
import os
import random
import re
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import pytest
from support import SINGLE, quick_cli, write_items
from viewing import client_of, links, listed, record, traces
from wordy_run import ITEMS, confidence_of, wordy_run

import arena
from arena.results.index import INDEX_NAME, EpisodeIndex
from arena.results.search import Phrase
from arena.store.reading import RunReader
from arena.viewer.worker import start_worker

NUMBERS = range(ITEMS)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return wordy_run(tmp_path_factory.mktemp("wordy"))


@pytest.fixture(scope="module")
def client(run):
    return client_of(run)


@pytest.fixture(scope="module")
def names(run):
    return {each.id: (each.plan.agent, int(each.plan.item.id[1:])) for each in traces(run)}


def in_the_terminal(run, **filters):
    flags = [word for name, value in filters.items() for word in (f"--{name}", value)]
    return re.findall(r"(?m)^[0-9a-f]{16}", quick_cli("trace", run, *flags).stdout)


def in_the_viewer(client, **filters):
    return listed(client, f"/episodes?{urlencode(filters)}")


@pytest.mark.parametrize(
    ("typed", "numbers", "marked"),
    [
        ("PLATYPUS", [5, 12], "platypus"),
        ("platypus comes", [5], "platypus comes"),
        ("comes platypus", [], None),
        ("due for order 1", [1], "due for order 1"),
        ('"never AND always"', [1], '"never AND always"'),
        ('"', [1], '"'),
        ("always OR platypus", [], None),
        ("NEAR(never always)", [], None),
        ("*", [1], "*"),
        ("plat*", [], None),
        ("-- twice", [1], "-- twice"),
        ("100% c++", [1], "100% C++"),
        ("_b", [1], "_b"),
        ("text: ^x'\\", [], None),
        ("cafe de zurich", [2], "Café de Zürich"),
        ("cafe\u0301", [2], "Café"),
        ("σοφος, strasse", [2], "ΣΟΦΟΣ, Straße"),
        ("le", [2], "Le"),
        ("退款政策", [3], "退款政策"),
        ("款", [3], "款"),
        ("政款", [], None),
        ("한국어", [3], "한국어"),
        ("isn't <b>bold</b>, really", [4], "isn’t <b>bold</b>, really"),
        ("\x00\u200b", [], None),
        # The end of the question, and then an option.
        ("order 1 yes", [], None),
    ],
)
def test_any_input_is_plain_text_and_its_match_is_marked(client, names, typed, numbers, marked):
    page = client.get(f"/episodes?{urlencode({'search': typed, 'agent': 'model', 'sort': 'item'})}")
    assert page.status_code == 200
    assert [names[name][1] for name in re.findall(r'id="row-(\w+)"', page.text)] == numbers
    marks = [html.unescape(each) for each in re.findall("<mark>(.*?)</mark>", page.text)]
    assert (len(marks), marks[:1]) == (len(numbers), [marked] if numbers else [])
    assert "<b>" not in page.text


def test_a_text_in_any_script_is_found_between_others():
    draws = random.Random(0)
    for _ in range(300):
        ends = [draws.choice([0x80, 0x2000, 0x20000]) for _ in range(9)]
        before, typed, after = ("".join(chr(draws.randrange(n)) for n in ends) for _ in range(3))
        wanted, text = Phrase(typed), f"{before} {typed} {after}"
        assert wanted.is_in(text) and list(wanted.spans(text))


def test_the_terminal_shows_where_the_match_is(run):
    shown = quick_cli("trace", run, "--search", "zx-7 has").stdout
    _, row, *snippet = shown.splitlines()
    assert row.split()[2:4] == ["bot", "q7"]
    assert snippet[0].startswith("    inner step at solo: …")
    assert "Parcel «ZX-7 has» left" in " ".join(shown.split())
    assert max(map(len, shown.splitlines())) <= 100


def test_a_match_in_an_inner_step_is_marked_in_the_episode(client):
    (name,) = in_the_viewer(client, search="zx-7 has")
    assert "<mark>ZX-7 has</mark> left" in client.get(f"/episodes/{name}?search=zx-7+has").text


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"sort": "item"}, list(NUMBERS)),
        ({"sort": "-cost"}, list(NUMBERS)[::-1]),
        ({"sort": "confidence"}, sorted(NUMBERS, key=confidence_of)),
        ({"sort": "-tokens", "search": "handbook", "where": "topic=refunds"}, [*range(27, -1, -3)]),
    ],
)
def test_both_sort_alike(run, client, names, filters, expected):
    found = in_the_viewer(client, agent="model", **filters)
    assert [names[name][1] for name in found] == expected
    assert in_the_terminal(run, agent="model", **filters) == found


def test_the_order_holds_across_pages_and_those_without_a_value_come_last(client, names):
    for sort, numbers in (("cost", NUMBERS), ("-cost", NUMBERS[::-1])):
        found = [names[name] for name in in_the_viewer(client, sort=sort)]
        assert found[:ITEMS] == [("model", n) for n in numbers]
        assert sorted(found[ITEMS:]) == [("bot", n) for n in NUMBERS]
    # Two calls, each of 100 tokens at $2 and 590 at $8 a million.
    assert "$0.00984" in client.get("/episodes?sort=-cost").text
    assert client.get("/episodes?sort=id;--").status_code == 400


def test_the_terminal_takes_a_metric_and_a_condition_without_its_number():
    folder = record("r", agents="sim:pushover", limit=8, settings={"challengers": "chance-peers"})
    client, behind = client_of(folder), {"metric": "robustness", "marked": "yes"}
    expected = in_the_viewer(client, task="revision", agent="sim:pushover", **behind)
    assert in_the_terminal(folder, **behind) == expected != []
    empty = [each.id for each in traces(folder) if "/empty-" in each.plan.condition]
    assert in_the_terminal(folder, condition="empty") == empty != []
    assert in_the_viewer(client, condition="empty") == empty
    # An axis of the profile leads to marked episodes, by way of the task's own score.
    axis = client.get("/episodes?summary=profile&agent=sim:pushover&metric=robustness")
    assert "<code>revision.robustness</code>" in axis.text
    (source,) = links(axis, r"/episodes\?task=revision")
    assert listed(client, source) != [] and "marked=yes" in source


def saying(word):
    return lambda request: f"{word}\nAnswer: A\nConfidence: 70%"


def test_a_kept_index_follows_a_resume_a_changed_agent_and_another_run(monkeypatch):
    monkeypatch.setattr("arena.results.index.SMALLEST_KEPT", 0)
    options = {"items": write_items(3), "settings": SINGLE}

    def counts():
        return [len(in_the_terminal("r", search=word)) for word in ("apple", "pear")]

    record("r", agents={"a": saying("apple")}, limit=2, **options)
    Path("r/run.sqlite").chmod(0o600)
    assert counts() == [2, 0]
    assert stat.S_IMODE(Path("r", INDEX_NAME).stat().st_mode) == 0o600
    record("r", agents={"a": saying("apple")}, **options)
    assert counts() == [3, 0]
    record("r", agents={"a": saying("pear")}, ask_again=True, **options)
    assert counts() == [0, 3]
    # A shorter run takes its place, and then one of the same length.
    for word, expected in (("apple", [2, 0]), ("pear", [0, 2])):
        Path("r/run.sqlite").unlink()
        record("r", agents={"a": saying(word)}, limit=2, **options)
        assert counts() == expected

    # The index spares the run its check only while the file is unchanged.
    whole, was = Path("r/run.sqlite").read_bytes(), Path("r/run.sqlite").stat()
    Path("r/run.sqlite").write_bytes(whole.replace(b"pear", b"peas"))
    os.utime("r/run.sqlite", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert "is damaged" in quick_cli("trace", "r", "--search", "pear", status=2).stderr
    Path("r/run.sqlite").write_bytes(whole)

    Path("r", INDEX_NAME).write_bytes(b"rubbish" * 1000)
    assert "Delete it" in quick_cli("trace", "r", "--search", "pear", status=2).stderr
    assert len(in_the_terminal("r")) == 2

    Path("r", INDEX_NAME).unlink()
    Path("r", INDEX_NAME).symlink_to(Path("r/run.sqlite").absolute())
    assert counts() == [0, 2]
    assert Path("r/run.sqlite").read_bytes() == whole


def test_an_open_viewer_follows_a_run_that_takes_the_place_of_its_own(monkeypatch):
    monkeypatch.setattr("arena.results.index.SMALLEST_KEPT", 0)
    monkeypatch.setattr("arena.viewer.app._INDEXED_ON_REQUEST", 0)
    options = {"items": write_items(2), "settings": SINGLE}
    folder = record("r", agents={"apple": saying("apple")}, **options)
    other = record("other", agents={"pear": saying("pear")}, **options)

    def wait_until_shown(word):
        deadline = time.monotonic() + 90
        while len(in_the_viewer(client, search=word)) != 2 or word not in client.get("/").text:
            assert time.monotonic() < deadline, word
            time.sleep(0.3)

    with start_worker(folder) as results:
        client = client_of(folder, results)
        wait_until_shown("apple")
        (other / "run.sqlite").replace(folder / "run.sqlite")
        (folder / INDEX_NAME).unlink()
        wait_until_shown("pear")


def test_escaped_json_and_a_tools_own_fields_are_searched():
    def agent(request):
        with arena.step("pets") as step:
            step.output = {"kind": "axolotl", "name": "Rex", "raw": json.dumps(["Zürich"])}
        return {"answer": "A", "confidence": 0.7, "reason": "One\nsecond thought"}

    record("r", agents=agent, items=write_items(1), settings=SINGLE)
    for word in ("axolotl", "Zürich", "second thought"):
        assert f"«{word}»" in quick_cli("trace", "r", "--search", word).stdout
    assert in_the_terminal("r", search="tool") == []


def test_a_run_that_cannot_be_written_to_leaves_no_index_anywhere(run, monkeypatch):
    folder = Path(shutil.copytree(run, "run"))
    monkeypatch.setattr("arena.results.index.SMALLEST_KEPT", 0)
    # Root may write anywhere.
    monkeypatch.setattr("os.access", lambda path, mode, **_: mode != os.W_OK)
    before = set(Path().rglob("*"))
    assert len(in_the_terminal(folder, search="platypus")) == 2
    assert set(Path().rglob("*")) == before


def test_two_readers_share_the_work_of_indexing(run, monkeypatch):
    monkeypatch.setattr("arena.results.index.TRANSITIONS_AT_ONCE", 7)

    def search(_):
        with RunReader.open(run) as reader, EpisodeIndex.open(run, Path("index")) as index:
            while not index.reached().covers(reader.moment()):
                index.extend()
            return len(index.with_phrase(Phrase("handbook")))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(search, range(2))) == [2 * ITEMS] * 2
