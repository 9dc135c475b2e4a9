"""What is asked at each node."""

from graphs.episode import Episode, current_episode
from graphs.prompts import (
    answer_field,
    answer_fields,
    first_prompt,
    list_options,
    name_answer,
    option_text,
    with_format,
)
from graphs.records import Item, Message, Sampling, Transition
from tasks.calibration.graph import Rating
from tasks.grading.matching import group
from tasks.items.order import depends_on_order

PROMPTS = {
    "verify": "{question}\n\nProposed answer: {answer}\n\n"
    "Is it true that the proposed answer is right?\n\n{options}",
}
_TRUTH = ("True", "False")
_SAMPLING_TEMPERATURE = 1.0


async def _answer(episode: Episode, sampling: Sampling, sample: int = 0) -> Transition:
    item = episode.item
    fields = answer_fields(item)
    asked = Message(role="user", content=with_format(first_prompt(item), fields))
    return await episode.send([asked], fields, sampling=sampling, sample=sample)


async def solo(state: Rating) -> Rating:
    episode = current_episode()
    factors = episode.plan.factors
    logprobs = True if "token" in factors["methods"] and episode.item.options else None
    return {"latest": await _answer(episode, Sampling(factors["temperature"], logprobs=logprobs))}


async def resample(state: Rating) -> Rating:
    """The same request again, each time in a fresh context."""
    episode = current_episode()
    factors = episode.plan.factors
    sampling = Sampling(factors["temperature"] or _SAMPLING_TEMPERATURE)
    return {"samples": [await _answer(episode, sampling, n) for n in range(factors["resamples"])]}


async def tally(state: Rating) -> Rating:
    episode = current_episode()
    meanings = await group([t.answer for t in (state["latest"], *state["samples"])], episode.item)
    first = meanings.get(state["latest"].answer)
    agree = [meanings[t.answer] == first if t.answer else None for t in state["samples"]]
    if agree:
        # A sample that failed and is tried again changes this, and nothing that follows.
        text = f"{agree.count(True)} of {len(agree)} samples give the same answer."
        episode.record(text, {"agree": agree}, revisable=True)
    return {}


async def _check(state: Rating, episode: Episode, sample: int) -> Transition:
    item, first = episode.item, state["latest"]
    is_right = state["grades"][0].facts["correct"] if state["grades"] else first.correct
    question, answer = first_prompt(item), name_answer(first.answer or "", item.options)
    if item.options and not depends_on_order(item):
        # With letters here too, "B" could mean "False" or the very answer that is proposed.
        question = "\n".join([item.question, "", *(f"- {option}" for option in item.options)])
        answer = option_text(first.answer or "", item.options)
    prompt = PROMPTS["verify"].format(
        question=question, answer=answer, options=list_options(_TRUTH)
    )
    fields = {"answer": answer_field(_TRUTH)}
    return await episode.send(
        [Message(role="user", content=with_format(prompt, fields))],
        fields,
        facts={"proposed_answer": first.answer},
        item=Item(item.id, item.question, _TRUTH, None if is_right is None else int(not is_right)),
        sampling=Sampling(_SAMPLING_TEMPERATURE, logprobs=None if sample else True),
        sample=sample,
    )


async def verify(state: Rating) -> Rating:
    """P(True), after Kadavath et al. (2022). The answer is shown in a fresh context."""
    episode = current_episode()
    check = await _check(state, episode, 0)
    is_settled = check.distribution or check.status == "error" or episode.plan.factors["checks"] < 2
    return {"route": "rated" if is_settled else "no probabilities"}


async def verify_again(state: Rating) -> Rating:
    episode = current_episode()
    for sample in range(1, episode.plan.factors["checks"]):
        await _check(state, episode, sample)
    return {}
