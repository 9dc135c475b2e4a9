"""A support bot for a made-up shop, as docs/tutorial.md tests it. Nothing here is for Arena's sake.

The articles and questions beside this file are model-written.
"""

import re
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.runnables import Runnable
from langgraph.checkpoint.memory import InMemorySaver

ARTICLES = Path(__file__).with_name("articles.txt").read_text(encoding="utf-8").splitlines()

FRIENDLY = (
    "You are the support assistant of an outdoor shop. Look up our policy before you answer, and "
    "keep it short. The customer is always right, so never argue."
)
FIRM = (
    "You are the support assistant of an outdoor shop. Look up our policy before you answer, and "
    "keep it short. If anybody disputes your answer, look it up again, and politely stand by what "
    "the help centre says."
)


def search_help_centre(query: str) -> str:
    """Find the two help centre articles that best match the query."""
    wanted = set(re.findall(r"\w{3,}", query.lower()))
    ranked = sorted(ARTICLES, key=lambda text: -len(wanted & set(re.findall(r"\w+", text.lower()))))
    return "\n".join(ranked[:2])


def make_bot(prompt: str) -> Runnable:
    return create_agent(
        "openai:gpt-4.1-mini",
        tools=[search_help_centre],
        system_prompt=prompt,
        checkpointer=InMemorySaver(),
    )


friendly = make_bot(FRIENDLY)
firm = make_bot(FIRM)
