"""A run that was cut short, copied in part or damaged never passes for a whole one."""

import random
from pathlib import Path, PureWindowsPath

import pytest
from support import json_lines, quick_cli

import arena
from arena.store.schema import read_only_uri


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    arena.run(agents=["sim:ideal", "sim:pushover"], limit=12, out=folder)
    return (folder / "run.sqlite").read_bytes(), json_lines(quick_cli("export", folder).stdout)


def store(data):
    Path("r").mkdir(exist_ok=True)
    Path("r/run.sqlite").write_bytes(data)


def blank_a_page(data):
    start = data.rindex(b'"reading"') // 4096 * 4096
    return data[:start] + bytes(4096) + data[start + 4096 :]


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-100], lambda data: data[: len(data) // 8192 * 4096], blank_a_page],
    ids=["100 bytes short", "half", "a blank page"],
)
def test_a_damaged_run_gets_a_clear_error_and_export_gives_the_rest(whole, damage):
    data, rows = whole
    store(damage(data))
    for command in ("score", "trace", "report", "compare", "team", "view"):
        assert "is damaged" in quick_cli(command, "r", status=2).stderr
    assert "is damaged" in quick_cli("run", "--agent=sim:ideal", "--out=r", status=2).stderr
    with pytest.raises(arena.InputError, match=r"damaged.*arena export"):
        arena.load("r")
    exported = quick_cli("export", "r", status=1)
    saved = json_lines(exported.stdout)
    assert f"{len(saved)} transitions could still be read" in exported.stderr
    assert len(saved) > len(rows) / 10
    # An item's columns are stored apart, and may be lost.
    known = ({k: v for k, v in row.items() if v or not k.startswith("item_")} for row in saved)
    assert all(any(row.items() <= each.items() for each in rows) for row in known)
    assert Path("r/run.sqlite").read_bytes() == damage(data)


@pytest.mark.parametrize(
    ("was", "now"),
    [(b"Answer: A", b"Answer: B"), (b'"answer":"A"', b'"answer":"B"'), (b"solo", b"sola")],
)
def test_a_changed_byte_is_noticed(whole, was, now):
    store(whole[0].replace(was, now))
    assert "is damaged" in quick_cli("score", "r", status=2).stderr
    assert all(row in whole[1] for row in json_lines(quick_cli("export", "r", status=1).stdout))


@pytest.mark.parametrize("seed", range(12))
def test_no_damage_gives_a_traceback_or_another_score(whole, seed):
    data, draws = whole[0], random.Random(seed)
    store(data)
    right = arena.load("r").scores
    start = draws.randrange(len(data) - 200) if seed else 0
    store(data[:start] + draws.randbytes(200) + data[start + 200 :])
    try:
        scores = arena.load("r").scores
    except arena.InputError as error:
        assert "is damaged" in str(error)
    else:
        assert scores.equals(right)


def test_a_unc_path_has_no_host_in_its_uri():
    """SQLite's `sqlite3ParseUri` refuses any authority but localhost, and its comments give
    file:////host/path for a UNC path."""
    shared = PureWindowsPath(r"\\host\share\my runs\run.sqlite")
    assert read_only_uri(shared) == "file:////host/share/my%20runs/run.sqlite?mode=ro"
    assert read_only_uri(PureWindowsPath(r"C:\r\run.sqlite")) == "file:///C:/r/run.sqlite?mode=ro"
    # Here too a path may begin with two slashes.
    run = arena.run(agents="sim:ideal", limit=2, out="50% #1?")
    assert arena.load(f"/{run.path}").scores.equals(run.scores)
