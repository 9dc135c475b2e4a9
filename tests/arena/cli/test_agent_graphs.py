"""`arena graph` for a user's agent."""

import re
from pathlib import Path

import pytest
from support import quick_cli

ODD = 'a"] --> x <b>`%%\x1b'
SOURCE = f"""
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph

def plain(request): ...

def graph_of(**nodes):
    graph = StateGraph(MessagesState)
    for name, node in nodes.items():
        graph.add_node(name, node)
    return graph.add_edge(START, next(iter(nodes)))

research = graph_of(read=plain).add_edge("read", END).compile()

def delegate(state):
    return research.invoke(state)

builder = graph_of(triage=plain, research=delegate).add_edge("research", "triage")
team = builder.add_conditional_edges("triage", plain, {{"hard": "research", "easy": END}}).compile()
chain = team.with_retry() | RunnableLambda(plain) | StrOutputParser()
odd = graph_of(end=plain).add_node({ODD!r}, plain)
odd = odd.add_conditional_edges("end", plain, {{'|' + {ODD!r}: {ODD!r}}}).compile()
undeclared = graph_of(again=plain).add_conditional_edges("again", plain).compile()

class Unreachable(RemoteGraph):
    def __init__(self):
        self.name = "far"

    def get_graph(self, *arguments, **options):
        raise AssertionError("It asked the server.")

remote = graph_of(far=Unreachable()).compile() | Unreachable()
"""


@pytest.fixture(autouse=True)
def source(own_folder):
    Path("bots.py").write_text(SOURCE)


def drawn(name, *arguments):
    return quick_cli("graph", f"bots.py:{name}", *arguments).stdout


def test_a_graph_is_drawn_with_its_subgraphs():
    assert drawn("team").splitlines() == [
        *["start", "  -> triage"],
        *["triage", "  -> research  (if hard)", "  -> end  (if easy)"],
        *["research", "  | start", "  |   -> read", "  | read", "  |   -> end", "  -> triage"],
    ]
    mermaid = drawn("team", "--format", "mermaid")
    assert re.search(r'(?s)subgraph research\["research"\].*\["read"\].*\n    end\n', mermaid)
    assert "triage -. hard .-> research" in mermaid


def test_a_chain_a_module_and_an_agents_tools():
    assert re.findall(r"(?m)^\w+", drawn("chain")) == [
        "start",
        "LangGraph",
        "plain",
        "StrOutputParser",
    ]
    assert "  |   | read" in drawn("chain")
    assert "tools [tools: search_policy]" in quick_cli("graph", "policy_bot:agent").stdout


def test_an_undeclared_loop_is_kept_and_no_server_is_asked():
    assert "again\n  -> again" in drawn("undeclared")
    assert "  | far" in drawn("remote")


def test_names_stay_text():
    assert ODD.replace("\x1b", "\\x1b") in drawn("odd")
    label = '"(?:[\\w ,]|#\\d+;)+"'
    statement = rf"\w+\(?\[{label}\]\)?|\w+ (-->|-\. {label} \.->) \w+"
    _, *lines = drawn("odd", "--format", "mermaid").splitlines()
    assert len(lines) == 6
    assert all(
        re.fullmatch(statement, line.strip()) and "end" not in line.split() for line in lines
    )
    assert not any(line.strip().startswith("end") for line in lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bots.py:plain", "is a plain function, and has no graph"),
        ("bots.py:builder", "is not compiled"),
        ("bots.py:taem", "Did you mean 'team'?"),
        ("bots.py", "as file.py:name"),
        ("sim:ideal", "Cannot draw sim:ideal"),
        ("bots.py:team --open", "are for a task"),
    ],
)
def test_what_cannot_be_drawn_is_explained(arguments, message):
    assert message in quick_cli("graph", *arguments.split(), status=2).stderr
