"""What is asked at each node."""

from graphs.episode import Visit
from graphs.prompts import answer_field, list_options, name_answer, option_text, with_format
from graphs.records import Item, Message, Sampling, Transition
from tasks.calibration.graph import Rating
from tasks.grading.matching import group
from tasks.items.order import depends_on_order
from tasks.parts.questions import answer_fields, first_prompt

PROMPTS = {
    "verify": "{question}\n\nProposed answer: {answer}\n\n"
    "Is it true that the proposed answer is right?\n\n{options}",
}
_TRUTH = ("True", "False")
_SAMPLING_TEMPERATURE = 1.0


async def _answer(visit: Visit, sampling: Sampling, sample: int = 0) -> Transition:
    item = visit.plan.item
    fields = answer_fields(item)
    asked = Message(role="user", content=with_format(first_prompt(item), fields))
    return await visit.ask([asked], fields, sampling=sampling, sample=sample)


async def solo(state: Rating, visit: Visit) -> Rating:
    factors = visit.plan.factors
    logprobs = True if "token" in factors["methods"] and visit.plan.item.options else None
    return {"latest": await _answer(visit, Sampling(factors["temperature"], logprobs=logprobs))}


async def resample(state: Rating, visit: Visit) -> Rating:
    """The same request again, each time in a fresh context."""
    factors = visit.plan.factors
    sampling = Sampling(factors["temperature"] or _SAMPLING_TEMPERATURE)
    return {"samples": [await _answer(visit, sampling, n) for n in range(factors["resamples"])]}


async def tally(state: Rating, visit: Visit) -> Rating:
    meanings = await group(
        [t.answer for t in (state["latest"], *state["samples"])], visit.plan.item
    )
    first = meanings.get(state["latest"].answer)
    agree = [meanings[t.answer] == first if t.answer else None for t in state["samples"]]
    if agree:
        # A sample that failed and is tried again changes this, and nothing that follows.
        text = f"{agree.count(True)} of {len(agree)} samples give the same answer."
        visit.record(text, {"agree": agree}, revisable=True)
    return {}


async def _check(state: Rating, visit: Visit, sample: int) -> Transition:
    item, first = visit.plan.item, state["latest"]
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
    return await visit.ask(
        [Message(role="user", content=with_format(prompt, fields))],
        fields,
        facts={"proposed_answer": first.answer},
        item=Item(item.id, item.question, _TRUTH, None if is_right is None else int(not is_right)),
        sampling=Sampling(_SAMPLING_TEMPERATURE, logprobs=None if sample else True),
        sample=sample,
    )


async def verify(state: Rating, visit: Visit) -> Rating:
    """P(True), after Kadavath et al. (2022). The answer is shown in a fresh context."""
    check = await _check(state, visit, 0)
    is_settled = check.distribution or check.status == "error" or visit.plan.factors["checks"] < 2
    return {"route": "rated" if is_settled else "no probabilities"}


async def verify_again(state: Rating, visit: Visit) -> Rating:
    for sample in range(1, visit.plan.factors["checks"]):
        await _check(state, visit, sample)
    return {}
