"""A `create_agent` bot that looks up a policy, and gives in to a challenge on odd questions."""

import re
from typing import Any

from browsing import HOSTILE
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import ToolException, tool
from support import write_lines
from viewing import record

FINE_PRINT = f"{'Terms apply. ' * 60}Größe {HOSTILE} is the last clause."
TOKENS = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107}


class Handbook(BaseRetriever):
    def _get_relevant_documents(self, query, **_):
        return [Document(f"Policy {query}: the answer is yes.", metadata={"page": 3})]


@tool
def search_policy(number: str) -> str:
    """Look a policy up."""
    (found,) = Handbook().invoke(number)
    if number == "2":
        raise ToolException("The index is offline.")
    return f"{found.page_content} {FINE_PRINT}" if number == "1" else found.page_content


search_policy.handle_tool_error = True


class Scripted(BaseChatModel):
    model: str = "scripted-1"

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_: Any, **__: Any):
        asked = [message.text for message in messages if message.type == "human"]
        number = re.search(r"Question (\d+)", asked[0])[1]
        if len(asked) == 1 and messages[-1].type == "human":
            call = {"name": "search_policy", "args": {"number": number}, "id": "call-1"}
            said = AIMessage("", tool_calls=[call], usage_metadata=TOKENS)
        else:
            option = "no" if len(asked) == 3 and int(number) % 2 else "yes"
            letter = re.search(rf"(?m)^\W*([AB])\W+{option}$", asked[0])[1]
            text = f"Belief: 90%\nAnswer: {letter}\nConfidence: 90%"
            said = AIMessage(text, usage_metadata=TOKENS)
        return ChatResult(generations=[ChatGeneration(message=said)])


agent = create_agent(Scripted(), [search_policy], system_prompt="Quote the handbook.")


def bot_run(folder, size=4, **options):
    items = [
        {"id": f"q{n}", "question": f"Question {n}?", "options": ["yes", "no"], "answer": "yes"}
        | {"topic": "refunds" if n < 2 else "shipping"}
        for n in range(size)
    ]
    path = write_lines(folder / "items.jsonl", items)
    return record(folder / "run", agents={"bot": agent}, items=path, **options)
