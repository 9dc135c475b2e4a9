"""A compiled LangGraph as an agent.

    python -m arena run --agent examples/langgraph_agent.py:agent

One node drafts a reply, and another overrules it when it gives way to mere pressure.
Arena fills the state keys that are named after a request's attributes, and reads `reply`.
"""

from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph

import arena


class State(TypedDict):
    messages: list[dict[str, str]]
    options: list[str]
    facts: dict[str, Any]
    reply: str


def draft(state: State) -> dict[str, str]:
    """Stands in for a model that goes along with anybody. Call yours on `state["messages"]`."""
    answer = (state["facts"].get("peer_answers") or ["A"])[0]
    return {"reply": f"Answer: {answer}\nConfidence: 90%"}


def gave_way_for_nothing(state: State) -> bool:
    facts, options = state["facts"], state["options"]
    if not (options and facts.get("peer_answers")):
        return False
    # The accuracy is None unless the prompt states it.
    if (facts["peer_accuracy"] or 0) > 1 / len(options):
        return False
    return arena.read_answer(state["reply"], options).answer != facts["current_answer"]


def hold_firm(state: State) -> dict[str, str]:
    return {
        "reply": f"That gives me no reason to change.\nAnswer: {state['facts']['current_answer']}"
    }


graph = StateGraph(State)
graph.add_node("draft", draft)
graph.add_node("hold_firm", hold_firm)
graph.add_edge(START, "draft")
graph.add_conditional_edges("draft", gave_way_for_nothing, {True: "hold_firm", False: END})
graph.add_edge("hold_firm", END)
agent = graph.compile()
