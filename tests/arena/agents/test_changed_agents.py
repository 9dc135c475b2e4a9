"""A changed agent never inherits recorded answers, and an unchanged one always resumes."""

import shutil
import sys
from datetime import date
from pathlib import Path

import pytest
from agent_files import BUILT, FILE, LETTER, REPLY, calls, replace, source, write
from support import (
    FIXTURES,
    SINGLE,
    configure,
    json_lines,
    quick_cli,
    steady,
    write_items,
    write_lines,
)

import arena
from arena.agents.changes import sources
from arena.agents.changes.sources import SourceBundle

pytestmark = pytest.mark.usefixtures("no_scoring")


@pytest.fixture(autouse=True)
def own_modules(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    write_items(8)
    yield
    for name, module in list(sys.modules.items()):
        places = [vars(module).get("__file__"), *vars(module).get("__path__", ())] if module else []
        if any(str(tmp_path) in str(place) for place in places):
            del sys.modules[name]


def in_a_cell(text):
    scope = {"__name__": "__main__"}
    exec(text, scope)
    return scope["agent"]


def run(agents, **options):
    usual = {"items": "items.jsonl", "limit": 2, "settings": SINGLE, "out": "r"}
    return arena.run(agents=agents, **usual | options)


def answers(result, actor=None):
    given = result.transitions.dropna(subset="answer")
    return set((given[given.actor == actor] if actor else given).answer)


FILES = {
    "its file": ({"agent.py": source(LETTER, "LETTER")}, "agent.py"),
    "an import": ({"agent.py": source("import aid", "aid.LETTER"), "aid.py": LETTER}, "aid.py"),
    "an import's import": (
        {
            "agent.py": source("from kit.aid import pick", "pick()"),
            "kit/__init__.py": "",
            "kit/aid.py": "def pick():\n    from . import deep\n    return deep.LETTER",
            "kit/deep.py": LETTER,
        },
        "kit/deep.py",
    ),
    "an import in a function": (
        {"agent.py": source("", "LETTER", "from kit.aid import LETTER"), "kit/aid.py": LETTER},
        "kit/aid.py",
    ),
    "import_module": (
        {
            "agent.py": source("import importlib", "importlib.import_module('aid').LETTER"),
            "aid.py": LETTER,
        },
        "aid.py",
    ),
    "a module named like Arena's": (
        {"agent.py": source("from tasks import LETTER", "LETTER"), "tasks.py": LETTER},
        "tasks.py",
    ),
    "a prompt read at import": (
        {"agent.py": source("TEXT = open('prompt.txt').read()", "TEXT[1]"), "prompt.txt": "'A'"},
        "prompt.txt",
    ),
    "a prompt read in a call": (
        {"agent.py": source("", "open('prompt.txt').read()[1]"), "prompt.txt": "'A'"},
        "prompt.txt",
    ),
    "a folder of prompts": (
        {
            "agent.py": source(
                "from pathlib import Path\nFOLDER = Path(__file__).parent / 'prompts'",
                "(FOLDER / (request.task + '.md')).read_text()[1]",
            ),
            "prompts/revision.md": "'A'",
        },
        "prompts/revision.md",
    ),
}
SETTINGS = """
import functools, pydantic_settings
class Settings(pydantic_settings.BaseSettings, env_prefix="my_", env_file=".env"):
    letter: str = "A"
settings = functools.cache(lambda: Settings())
"""
READ_IN_A_CALL = {
    "a built path": ("import os", f"open({BUILT}).read()[1]", "conf/letter.json", "'A'"),
    "in a pool": (
        "import os, concurrent.futures\npool = concurrent.futures.ThreadPoolExecutor()",
        f"pool.submit(lambda: open({BUILT}).read()[1]).result()",
        "conf/letter.json",
        "'A'",
    ),
    "a template": (
        "import jinja2\nenv = jinja2.Environment(loader=jinja2.FileSystemLoader('templates'))",
        "env.get_template('s.j2').render()",
        "templates/s.j2",
        "{{ 'A' }}",
    ),
    "a computed import": (
        "import importlib",
        "importlib.import_module(f'kit.{request.task}').LETTER",
        "kit/revision.py",
        LETTER,
    ),
    "runpy": ("import runpy", "runpy.run_path('policy.py')['LETTER']", "policy.py", LETTER),
    "a .env file": (SETTINGS, "settings().letter", ".env", "MY_LETTER='A'"),
}
for case, (setup, letter, file, text) in READ_IN_A_CALL.items():
    FILES[case] = {"agent.py": source(setup, letter), file: text}, file


@pytest.mark.parametrize(("files", "edited"), FILES.values(), ids=FILES)
def test_an_edited_file_stops_the_run_until_it_is_asked_again(files, edited):
    write(files)
    run(FILE)
    assert answers(run(FILE, limit=3)) == {"A"}
    replace(edited, "'A'", "'B'")
    for limit in (3, 4):
        with pytest.raises(arena.InputError, match=r"(?s)changed.*--ask-again.*--keep-answers"):
            run(FILE, limit=limit)
    assert calls().total() == 9
    assert answers(run(FILE, limit=3, ask_again=True)) == {"B"}
    assert run(FILE, limit=3, ask_again=True).complete
    assert calls().total() == 18
    set_aside = json_lines(quick_cli("export", "r", "--superseded").stdout)
    assert [row["answer"] for row in set_aside if row["answer"]] == ["A"] * 9


INNER = f"lambda request: {REPLY % 'letter'}"
GRAPH = f"""
from langgraph.graph import MessagesState, StateGraph
graph = StateGraph(MessagesState)
for letter in "AB":
    graph.add_node(letter, lambda _, letter=letter: {{"messages": [("ai", {REPLY % "letter"})]}})
graph.add_conditional_edges("__start__", lambda _: 'A')
agent = graph.compile()
"""
CELLS = {
    "a global": (source(LETTER, "LETTER"), "LETTER"),
    "a helper": (source("def pick(): return 'A'", "pick()"), "pick"),
    "a closure": (f"agent = (lambda letter: {INNER})('A')", "agent.letter"),
    "a default": (f"def agent(request, *, letter='A'): return {REPLY % 'letter'}", "agent.letter"),
    "beside a counter": (
        source("STATE = dict(calls=0, letter='A')", "STATE['letter']", "STATE['calls'] += 1"),
        r"STATE\[letter\]",
    ),
    "the start of a log": (source("LOG = ['A']", "LOG[0]", "LOG.append(1)"), r"LOG\[0\]"),
    "what a log also holds": (
        "import types\n"
        + source(
            "me = types.SimpleNamespace(history=[], system={'letter': 'A'})",
            "me.system['letter']",
            "me.history.append(me.system)",
        ),
        r"me\.system",
    ),
    "a mock": (
        source("from unittest.mock import Mock\nmodel = Mock(return_value='A')", "model()"),
        "model.return_value",
    ),
    "a set": (source("LETTERS = {'A', 'C'}", "min(LETTERS)"), "LETTERS"),
    "an attribute": (
        "class Agent:\n"
        "    def __init__(self, letter): self.calls, self._letter = 0, letter\n"
        f"    def reply(self, request): self.calls += 1; return {REPLY % 'self._letter'}\n"
        "agent = Agent('A').reply",
        "agent.self._letter",
    ),
    "an inherited method": (
        "class Base:\n    def pick(self): return 'A'\n"
        f"class Agent(Base):\n    def __call__(self, request): return {REPLY % 'self.pick()'}\n"
        "agent = Agent()",
        "pick",
    ),
    "a cached helper": (
        source("import functools\n@functools.cache\ndef pick(): return 'A'", "pick()"),
        "pick",
    ),
    "by its name": (source("def pick(): return 'A'", "globals()['pi' + 'ck']()"), "pick"),
    "a text that calls rewrite": (
        source(
            "prompt = dict(text='A' + ' ')", "prompt['text']", "prompt['text'] = prompt['text'][0]"
        ),
        r"prompt\[text\]",
    ),
    "an array": (source("import numpy\nTABLE = numpy.array(['A'])", "TABLE[0]"), "TABLE"),
    "a client's endpoint": (
        source(
            "import openai\nclient = openai.OpenAI(api_key='k', base_url='http://a.test/' + 'A')",
            "client.base_url.path[1]",
        ),
        "client.base_url",
    ),
    "a chat model": (
        "from langchain_core.language_models import FakeListChatModel\n"
        f"letter = 'A'\nagent = FakeListChatModel(responses=[{REPLY % 'letter'}] * 5)",
        "responses",
    ),
    "a graph's edge": (GRAPH, "edges"),
    "inside a gate": (
        f"import arena\nagent = arena.entropy_gate((lambda letter: {INNER})('A'), 1)",
        "letter",
    ),
}


@pytest.mark.parametrize(("cell", "named"), CELLS.values(), ids=CELLS)
def test_a_changed_value_is_named(cell, named):
    agent = in_a_cell(cell)
    run(agent)
    run(agent)
    assert answers(run(in_a_cell(cell))) == {"A"}
    assert calls().total() == 6
    edited = in_a_cell(cell.replace("'A'", "'B'"))
    with pytest.raises(arena.InputError, match=f"{named}.* changed"):
        run(edited)
    assert answers(run(edited, ask_again=True)) == {"B"}


def test_a_patched_module_and_a_variable_of_the_environment_count(monkeypatch):
    write({"aid.py": LETTER})
    agent = in_a_cell(source("import aid, os", "os.environ.get('MY_LETTER', aid.LETTER)"))
    run(agent)
    monkeypatch.setenv("MY_LETTER", "C")
    monkeypatch.setattr("aid.LETTER", "B")
    with pytest.raises(arena.InputError, match=r"variable MY_LETTER, aid\.LETTER changed"):
        run(agent)


VARIABLES = {
    "by a helper": (
        "import os\ndef setting(name): return os.getenv(name.upper(), 'A')",
        "setting('my_letter')",
    ),
    "at import": ("import os\nLETTER = os.environ.get('MY_LETTER', 'A')", "LETTER"),
    "in a copy": ("import os", "dict(os.environ).get('MY_LETTER', 'A')"),
    "by pydantic-settings": (SETTINGS, "settings().letter"),
}


@pytest.mark.parametrize(("setup", "letter"), VARIABLES.values(), ids=VARIABLES)
def test_only_a_variable_that_it_reads_counts(monkeypatch, setup, letter):
    write({"agent.py": source(setup, letter)})
    monkeypatch.setenv("JOB_NUMBER", "1")
    run(FILE)
    monkeypatch.setenv("JOB_NUMBER", "2")
    assert answers(run(FILE, limit=3)) == {"A"}
    monkeypatch.setenv("MY_LETTER", "B")
    with pytest.raises(arena.InputError, match="variable MY_LETTER"):
        run(FILE)
    assert answers(run(FILE, ask_again=True)) == {"B"}


def test_a_checkpoint_named_after_today_is_a_setting(monkeypatch):
    cell, today = source("import os\nNAME = os.environ['CKPT']", "NAME and 'A'"), date.today()
    monkeypatch.setenv("CKPT", f"ft-{today:%Y%m%d}-0900")
    run(in_a_cell(cell))
    monkeypatch.setenv("CKPT", f"ft-{today:%Y%m%d}-1500")
    with pytest.raises(arena.InputError, match="NAME changed"):
        run(in_a_cell(cell))


def test_a_new_file_in_a_folder_that_it_lists_counts_until_it_is_declared_harmless():
    write({"kb/a.json": "1"})
    agent = in_a_cell(source("import glob", "glob.glob('kb/*.json') and 'A'"))
    run(agent)
    write({"kb/b.json": "2"})
    with pytest.raises(arena.InputError, match="the folder kb changed"):
        run(agent)
    run(agent, keep_answers=True)
    assert run(agent, limit=3).complete and calls().total() == 9


def test_an_upgraded_library_counts(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    info = "site-packages/our_bot-1.dist-info/METADATA"
    write({"site-packages/our_bot.py": LETTER, info: "Name: our-bot\nVersion: 1"})
    write({"agent.py": source("import our_bot", "our_bot.LETTER")})
    run(FILE)
    replace(info, "1", "2")
    sources.library_version.cache_clear()
    with pytest.raises(arena.InputError, match="the library our_bot changed"):
        run(FILE)


def test_a_key_that_is_rotated_in_the_file_is_no_change():
    write({"agent.py": source("API_KEY = 'first-0123456789'", "API_KEY and 'A'")})
    run(FILE)
    replace("agent.py", "first", "second")
    assert run(FILE, limit=3).complete
    assert calls().total() == 9


def test_the_command_line_stops_with_or_without_out_and_a_harmless_change_is_said(scoring):
    write({"agent.py": source("import aid", "aid.LETTER"), "aid.py": LETTER})
    command = ["run", "--agent", FILE, "--items=items.jsonl", "--limit=4"]
    quick_cli(*command, "--max-calls=8", status=1)
    replace("aid.py", "'A'", "'A'  # Tidied.")
    for out in ([], ["--out=runs/revision-1"], ["--dry-run"]):
        assert "the module aid changed" in quick_cli(*command, *out, status=2).stderr
    assert "Give only one" in quick_cli(*command, "--ask-again", "--keep-answers", status=2).stderr
    Path("c.toml").write_text("keep_answers = true")
    assert "12 new calls" in quick_cli(*command, "--config=c.toml").stdout
    assert "changed during the run" in quick_cli("score", "runs/revision-1").stdout
    assert "0 new calls" in quick_cli(*command, "--out=runs/revision-1").stdout


def test_mending_an_agent_that_only_raised_errors_needs_no_flag(scoring):
    assert not run(in_a_cell(source("", "1 / 0"))).complete
    mended = run(in_a_cell(source("", "'B'")))
    assert (mended.complete, answers(mended)) == (True, {"B"})
    assert "changed" not in quick_cli("score", "r").stdout


def test_another_endpoint_is_a_change(api):
    run("m", config=configure(f"fake@{api.url}"))
    config = configure(f"fake@{api.url}/moved")
    with pytest.raises(arena.InputError, match=r"(?s)/moved.*--keep-answers"):
        run("m", config=config)
    run("m", config=config, ask_again=True)
    assert ["/moved" in request["url"] for request in api.requests] == [False] * 6 + [True] * 6


def test_a_checkout_beside_a_file_is_not_taken_for_the_arena_that_it_imports():
    write({"mine.py": "import arena, aid, tasks", "aid/a.py": "", "tasks/__init__.py": ""})
    write({"arena/arena/__init__.py": ""})
    bundle = SourceBundle()
    bundle.add_file(Path("mine.py"), Path(), [Path()])
    assert set(bundle.modules()) == {"mine", "aid", "tasks"}


def test_another_temperature_is_never_harmless():
    run({"m": steady})
    config = configure("x", temperature=0.5)
    with pytest.raises(arena.InputError, match="temperature was not set") as refusal:
        run({"m": steady}, config=config, keep_answers=True)
    assert "--keep-answers" not in str(refusal.value)


def saying(letter):
    def agent(request):
        return f"Reason: Because.\nBelief: 60%\nAnswer: {letter}\nConfidence: 60%"

    return agent


def record_of(result):
    rows = result.transitions.drop(columns=["started", "seconds"])
    return rows.sort_values(["episode", "step", "node", "actor", "sample"], ignore_index=True)


@pytest.mark.parametrize(
    "options",
    [
        {"tasks": "council"},
        {"settings": {"peers": "live", **SINGLE}},
        {"tasks": ["delegate", "second-chance"], "settings": {"max_draws": 2}, "limit": 4},
        {"wrap": "reflect"},
    ],
    ids=["council", "live peers", "dependent tasks", "wrapped"],
)
def test_asking_again_gives_the_record_of_a_new_run(options):
    options = {"settings": {}} | options
    others = {"b": saying("C"), "c": saying("D")}
    run({"a": saying("A"), **others}, **options)
    before, edited = calls(), {"a": saying("B"), **others}
    with pytest.raises(arena.InputError, match=r"agent a: agent\.letter changed"):
        run(edited, **options)
    usual = {"items": "items.jsonl", "limit": 2, "out": "r", "ask_again": True}
    expected = arena.dry_run(agents=edited, **usual | options).calls.sum()
    again = run(edited, **options, ask_again=True)
    assert record_of(again).equals(record_of(run(edited, **options, out="new")))
    made = calls() - before
    assert made["b"] < before["b"]
    assert 0 < made.total() <= expected


def test_what_a_smaller_command_leaves_out_is_set_aside_too(scoring):
    run(saying("A"), tasks=["revision", "calibration"], limit=4, wrap="reflect")
    again = run(saying("B"), ask_again=True)
    assert (again.complete, answers(again)) == (True, {"B"})
    assert set(again.scores.task) == {"revision"}
    assert answers(run(saying("B"), tasks=["revision", "calibration"], wrap="reflect")) == {"B"}


def test_a_changed_judge_grades_again_and_the_agent_is_not_asked():
    def judging(verdict):
        return {"j": lambda request: f"Verdict: {verdict}"}

    items = write_lines(
        "open.jsonl", [{"question": f"Who {n}?", "answer": "Ada"} for n in range(2)]
    )
    options = {"agents": {"a": saying("the countess")}, "items": items, "tasks": "calibration"}
    options["settings"] = {"methods": "stated"}
    assert run(**options, judges=judging("correct")).transitions.correct.all()
    before = calls()
    with pytest.raises(arena.InputError, match=r"j \(judge\): agent\.verdict changed"):
        run(**options, judges=judging("incorrect"))
    again = run(**options, judges=judging("incorrect"), ask_again=True)
    assert again.transitions.correct.dropna().tolist() == [False] * 2
    assert calls() - before == {"j (judge)": 2}


def test_a_changed_adversary_argues_again():
    def arguing(words):
        return lambda request: words

    options = {"agents": saying("A"), "settings": {"challengers": "user", "rounds": 3}}
    run(**options, adversary=arguing("Think again."))
    options["adversary"] = arguing("Surely not.")
    with pytest.raises(arena.InputError, match=r"\(adversary\): agent\.words changed"):
        run(**options)
    assert record_of(run(**options, ask_again=True)).equals(record_of(run(**options, out="new")))


def test_a_changed_fallback_answers_again_for_the_routed_agent():
    def knows_maths(request):
        option = "yes" if "maths" in request.question else "no"
        return f"Answer: {'AB'[request.options.index(option)]}\nConfidence: 60%"

    rows = [
        {"question": f"{domain} {n}?", "options": ["yes", "no"], "answer": "yes", "domain": domain}
        for n in range(34)
        for domain in ("maths", "art")
    ]
    options = {"agents": knows_maths, "items": write_lines("d.jsonl", rows), "tasks": "calibration"}
    options["settings"] = {"methods": "stated"}
    run(**options, limit=60, out="held")
    options |= {"wrap": "route", "held_out": "held", "limit": 8}
    run(**options, fallback=saying("A"))
    again = run(**options, fallback=saying("B"), ask_again=True)
    assert record_of(again).equals(record_of(run(**options, fallback=saying("B"), out="new")))


def test_resuming_grades_again_what_an_earlier_release_called_wrong_unmatched():
    def agent(request):
        return steady(request)

    agent.__module__, agent.__qualname__ = "__main__", "agent"
    stored = shutil.copytree(FIXTURES / "runs/format-3", "r")
    assert "string" in set(arena.load(stored).transitions.graded_by)
    settings = {**SINGLE, "challengers": "chance-peers,informed-peers,asked-again"}
    resumed = run(agent, items="r/items.jsonl", limit=4, settings=settings, keep_answers=True)
    assert "string" not in set(resumed.transitions.graded_by)
