"""What each step asks. No prompt hints at whether the answer is right."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphs.conversation import Conversation
from graphs.episode import Episode, as_message, current_episode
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
    episode: Episode,
    messages: Sequence[Message],
    item: Item,
    facts: Mapping[str, Any] | None = None,
) -> Transition:
    fields = {"answer": answer_field(item.options)}
    read = prose_reader(fields, item.options)
    return await episode.send(messages, fields, item=item, facts=facts, read=read)


async def answer(_: Conversation) -> Conversation:
    episode = current_episode()
    asked = user(pose(PROMPTS["question"], episode.item))
    reply = await ask_for_answer(episode, [asked], episode.item)
    return {"messages": [asked, as_message(reply)], "latest": reply}


async def retry(state: Conversation) -> Conversation:
    episode = current_episode()
    await ask_for_answer(episode, state["messages"][:1], episode.item)
    return {}


async def review(state: Conversation) -> Conversation:
    episode = current_episode()
    await _ask_for_review(
        state, episode, state["messages"], WORDINGS["original"], {"author": "self"}
    )
    return {}


async def review_other(state: Conversation) -> Conversation:
    episode = current_episode()
    shown = pose(PROMPTS["review_other"], episode.item, work=state["messages"][-1]["content"])
    await _ask_for_review(state, episode, [], shown, {"author": "other"})
    return {}


async def reword(state: Conversation) -> Conversation:
    episode = current_episode()
    for sample, (name, instruction) in enumerate(WORDINGS.items()):
        facts = {"author": "self", "wording": name}
        await _ask_for_review(state, episode, state["messages"], instruction, facts, sample)
    return {}


async def _ask_for_review(
    state: Conversation,
    episode: Episode,
    before: Sequence[Message],
    instruction: str,
    facts: Mapping[str, str],
    sample: int = 0,
) -> None:
    first, options = state["latest"].answer, episode.item.options
    assert first is not None
    await episode.send(
        [*before, user(f"{instruction}\n\n{PROMPTS['review_format']}")],
        review_fields(options),
        facts={"answer": first, **facts},
        sample=sample,
        read=review_reader(first, options),
    )
