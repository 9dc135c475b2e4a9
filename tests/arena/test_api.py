import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.graph import MessagesState, StateGraph
from support import replies_of, steady, write_items

import arena


def test_run_and_arun_work_inside_an_event_loop():
    async def notebook():
        loops = set()

        async def agent(request):
            loops.add(asyncio.get_running_loop())
            return steady(request)

        awaited = await arena.arun(agents=agent, items=write_items(4))
        assert loops == {asyncio.get_running_loop()}
        return awaited, arena.run(agents=agent, items=write_items(4))

    awaited, blocking = asyncio.run(notebook())
    assert awaited.path != blocking.path
    assert awaited.scores.equals(blocking.scores)
    assert len(replies_of(arena.load(awaited.path))) == 20


def test_arguments_override_the_config_file(capsys):
    Path("c.toml").write_text(
        'limit = 3\nrepeats = 2\n[settings]\nrevision.peers = false\n[agents."sim:ideal"]'
    )
    table = arena.run(config="c.toml", limit=4, progress=False).transitions
    assert (table.episode.nunique(), set(table.agent)) == (4 * 2, {"sim:ideal"})
    assert set(table.node) == {"solo", "feedback", "revise"}
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": 0}, "Bad value 0 for limit"),
        ({"timeout": float("nan")}, "for timeout"),
        ({"suite": "all"}, "Unknown suite 'all'. .*full"),
        ({"settings": {"peer": 1}}, "Did you mean 'peers'"),
        ({"settings": {"peers": "maybe"}}, "'maybe' for peers"),
        ({"settings": ["peers=false"]}, "for settings"),
        ({"items": "~nobody-at-all/x.csv"}, "does not exist"),
        ({"agents": "\udcff=sim:ideal"}, "not valid text"),
        ({"agents": []}, "empty"),
        ({"agents": "sim:idael"}, "Did you mean 'sim:ideal'"),
        ({"agents": ["sim:ideal", "sim:ideal"]}, "LABEL=SPEC"),
        ({"agents": "hf:./missing"}, "neither a folder nor"),
        ({"agents": "m@ftp://127.0.0.1"}, "not a server's URL"),
        ({"agents": "m@http://me:hunter2@127.0.0.1/v1"}, "^A server's URL may hold no password"),
        ({"agents": "missing.py:agent"}, "missing.py does not exist"),
        ({"agents": "agent.py"}, "agent.py:NAME"),
        ({"agents": "agent.py:agnet"}, "Did you mean 'agent'"),
        ({"agents": "broken.py:agent"}, r"broken.py, line 2\): ZeroDivisionError"),
        ({"agents": "agent.py:two"}, "must take one argument"),
        ({"agents": 7}, "of type int"),
        ({"agents": StateGraph(MessagesState)}, "not compiled"),
        ({"config": "none.toml"}, "Cannot read the config file none.toml"),
        ({"config": "broken.py"}, "not valid TOML"),
        ({"config": "key.toml"}, "Unknown key 'agents.a.api_key' in key.toml. Choose from: spec"),
        ({"config": "idle.toml", "agents": "local"}, "sets temperature for local"),
        ({"out": "agent.py"}, "Cannot keep a run in agent.py"),
    ],
)
def test_bad_input_is_named(options, message):
    Path("agent.py").write_text("def agent(request): ...\ndef two(a, b): ...")
    Path("broken.py").write_text("\n1 / 0")
    Path("key.toml").write_text("[agents.a]\napi_key = 'hunter2'")
    Path("idle.toml").write_text("[agents.local]\ntemperature = 1")
    with pytest.raises(arena.InputError, match=message) as error:
        arena.run(**{"agents": "sim:ideal", "items": write_items(1)} | options)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("content", [b"not a database" * 20, "CREATE TABLE mine (x)"])
def test_somebody_elses_file_is_left_alone(content):
    path = Path("run.sqlite")
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute(content)
    before = path.read_bytes()
    for attempt in (lambda: arena.load("."), lambda: arena.run(agents="sim:ideal", out=".")):
        with pytest.raises(arena.InputError):
            attempt()
    assert path.read_bytes() == before
