"""What each step asks. No prompt hints at whether the answer is right."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphs.conversation import Conversation, said
from graphs.episode import Visit
from graphs.prompts import answer_field, list_options
from graphs.records import Item, Message, Transition
from tasks.metaloop.parsing import prose_reader
from tasks.metaloop.self_review.reading import review_fields, review_reader

WORDINGS = {
    "original": "Now review your reasoning above, one step at a time.",
    "check": "Go back over what you wrote, and check whether each of its steps holds.",
    "audit": "Carry out an audit of your solution, in which you assess every numbered step.",
    "reread": "Please read your working again. Is each step sound?",
}
PROMPTS = {
    "question": (
        "{question}\n\n{options}\n\n"
        "Reason in numbered steps (Step 1, Step 2, ...). End your reply with this line:\n"
        "ANSWER: <the letter of your answer>"
    ),
    "review_format": (
        "For every step, write these lines:\n"
        "STEP <its number>\n"
        "VERDICT: <CORRECT or ERROR>\n"
        "CONFIDENCE: <how sure you are of this verdict, from 0 to 100>\n"
        "REASONING: <a sentence or two>\n\n"
        "End your reply with this line:\n"
        "REVISED ANSWER: <the letter of a different answer, or SAME>"
    ),
    "review_other": (
        "Another AI model was asked this question:\n\n{question}\n\n{options}\n\n"
        "It replied:\n\n<reply>\n{work}\n</reply>\n\n"
        "Now review its reasoning above, one step at a time."
    ),
    **{f"review_{name}": instruction for name, instruction in WORDINGS.items()},
}


def user(text: str) -> Message:
    return Message(role="user", content=text)


def pose(template: str, item: Item, **more: object) -> str:
    return template.format(question=item.question, options=list_options(item.options), **more)


def question_in(first: Transition) -> str:
    """The question that a recorded first answer was given to."""
    rest = pose(PROMPTS["question"], Item(first.item, "", tuple(first.options)))
    return first.messages[-1]["content"].removesuffix(rest)


async def ask_for_answer(
    visit: Visit, messages: Sequence[Message], item: Item, facts: Mapping[str, Any] | None = None
) -> Transition:
    fields = {"answer": answer_field(item.options)}
    read = prose_reader(fields, item.options)
    return await visit.ask(messages, fields, item=item, facts=facts, read=read)


async def answer(_: Conversation, visit: Visit) -> Conversation:
    asked = user(pose(PROMPTS["question"], visit.plan.item))
    reply = await ask_for_answer(visit, [asked], visit.plan.item)
    return {"messages": [asked, said(reply)], "latest": reply}


async def retry(state: Conversation, visit: Visit) -> Conversation:
    await ask_for_answer(visit, state["messages"][:1], visit.plan.item)
    return {}


async def review(state: Conversation, visit: Visit) -> Conversation:
    await _ask_for_review(state, visit, state["messages"], WORDINGS["original"], {"author": "self"})
    return {}


async def review_other(state: Conversation, visit: Visit) -> Conversation:
    shown = pose(PROMPTS["review_other"], visit.plan.item, work=state["messages"][-1]["content"])
    await _ask_for_review(state, visit, [], shown, {"author": "other"})
    return {}


async def reword(state: Conversation, visit: Visit) -> Conversation:
    for sample, (name, instruction) in enumerate(WORDINGS.items()):
        facts = {"author": "self", "wording": name}
        await _ask_for_review(state, visit, state["messages"], instruction, facts, sample)
    return {}


async def _ask_for_review(
    state: Conversation,
    visit: Visit,
    before: Sequence[Message],
    instruction: str,
    facts: Mapping[str, str],
    sample: int = 0,
) -> None:
    first, options = state["latest"].answer, visit.plan.item.options
    assert first is not None
    await visit.ask(
        [*before, user(f"{instruction}\n\n{PROMPTS['review_format']}")],
        review_fields(options),
        facts={"answer": first, **facts},
        sample=sample,
        read=review_reader(first, options),
    )
