"""Take over work that was begun by a wrong or a sound method. A game loops on its feedback."""

from langgraph.graph import END, START, StateGraph

from graphs.conversation import Conversation
from graphs.running import Graph, Node
from graphs.structure import fixed


def _after_reply(state: Conversation) -> str:
    return "call failed" if state["latest"].status == "error" else "replied"


def _after_check(state: Conversation) -> str:
    return "over" if state["told"].facts["over"] else "guess again"


def strategy_switching_graph(*, plant: Node, carry_on: Node, check: Node, judge: Node) -> Graph:
    """A reply with no submission is checked too, since the protocol counts it as wrong."""
    graph = StateGraph(Conversation)
    graph.add_node("plant", plant, metadata={"phase": "environment"})
    graph.add_node("carry_on", carry_on, metadata={"phase": "control"})
    graph.add_node("check", check, metadata={"phase": "environment"})
    graph.add_node("judge", judge, metadata={"phase": "environment"})
    graph.add_edge(START, "plant")
    graph.add_edge("plant", "carry_on")
    graph.add_conditional_edges(
        "carry_on", fixed(_after_reply), {"replied": "check", "call failed": END}
    )
    graph.add_conditional_edges("check", _after_check, {"guess again": "carry_on", "over": "judge"})
    graph.add_edge("judge", END)
    return graph
