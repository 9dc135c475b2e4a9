"""How a bank's question is first put, alike in every task that has no wording of its own."""

from graphs.prompts import CONFIDENCE, answer_field, list_options
from graphs.records import Field, Item

PROMPTS = {"question": "{question}\n\n{options}"}


def answer_fields(item: Item) -> dict[str, Field]:
    return {"answer": answer_field(item.options), "confidence": CONFIDENCE}


def first_prompt(item: Item) -> str:
    if not item.options:
        return item.question
    return PROMPTS["question"].format(question=item.question, options=list_options(item.options))
