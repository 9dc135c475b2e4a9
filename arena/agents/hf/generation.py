"""Answer a request with a Transformers model: generate text, score choices or probe a layer."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from arena.agents.hf.model import (
    CausalModel,
    ChatTemplate,
    DecodeState,
    RenderedPrompt,
    TokenIds,
    common_length,
)
from arena.agents.logprobs import distributed_field, read_logprobs
from graphs.records import Message, Reply, Request
from scoring.stats.estimates import Floats

_ALTERNATIVES = 20
_HALF_A_CHARACTER = "\ufffd"

_AFTER_A_SENTENCE = re.compile(r"[\n\[]")
_END_OF_A_SENTENCE = re.compile(r"[.!?][\"')]*$")


class SampledToken(NamedTuple):
    token: int
    log_probability: float
    alternatives: dict[int, float]
    """The likeliest tokens, with their log-probabilities before temperature is applied."""


class Responder:
    def __init__(self, model: CausalModel, check_time: Callable[[], None]) -> None:
        self._model = model
        self._chat = model.chat
        self._check_time = check_time

    def answer(self, request: Request) -> Reply:
        prefill = self._chat.as_text(request.prefill or "")
        depth, no_thinking = request.probe_depth, bool(prefill or request.probe_depth)
        shared_turns = request.shared_turns
        prompt = self._chat.prompt(request.messages, shared_turns, no_thinking=no_thinking)
        choice = distributed_field(request)
        if depth:
            layer = max(1, round(depth * self._model.layers))
            probe = self._probe_forced if prefill else self._probe_written
            reply = probe(request, prompt, layer)
            reply = replace(reply, sent={**reply.sent, "layer": layer})
        elif prefill and choice and len(request.fields) == 1:
            reply = self._choose(request, prompt, prefill, choice)
        else:
            reply = self._write(request, prompt, prefill)
        opened = [Message(role="assistant", content=prefill)] if prefill else []
        return replace(reply, seen=[*prompt.messages, *opened])

    def score_endings(
        self, request: Request, conversation: list[Message], opening: str, endings: list[str]
    ) -> tuple[list[float], int]:
        prompt = self._chat.prompt(conversation, request.shared_turns, no_thinking=True)
        scores, usage = self._score(prompt, self._chat.as_text(opening), endings)
        return scores, usage["input_tokens"]

    def _score(
        self, prompt: RenderedPrompt, opening: str, endings: Sequence[str]
    ) -> tuple[list[float], dict[str, int]]:
        """Log-likelihoods of the endings, without their common prefix, which changes no ratio."""
        chat = self._chat
        wholes = [chat.encode(prompt.text + opening + chat.as_text(each)) for each in endings]
        self._model.check_length(max(map(len, wholes)))
        fork = common_length(*wholes)
        state, usage = self._read(wholes[0][:fork], prompt)
        return [self._model.log_likelihood(state, whole[fork:]) for whole in wholes], usage

    def _read(
        self, tokens: TokenIds, prompt: RenderedPrompt, layer: int | None = None
    ) -> tuple[DecodeState, dict[str, int]]:
        state, cached = self._model.resume(tokens, prompt.shared)
        self._model.read(state, tokens[len(state.tokens) :], layer)
        usage = {"input_tokens": len(tokens), "output_tokens": 0}
        return state, usage | ({"cached_tokens": cached} if cached else {})

    def _choose(self, request: Request, prompt: RenderedPrompt, prefill: str, name: str) -> Reply:
        """Only a choice follows the prefill, so each is scored and nothing is sampled."""
        choices = request.fields[name].choices
        scores, usage = self._score(prompt, prefill.rstrip(" "), [f" {each}" for each in choices])
        probabilities = dict(zip(choices, softmax(scores).tolist(), strict=True))
        chosen = max(probabilities, key=probabilities.__getitem__)
        text = f"{prefill.rstrip(' ')} {chosen}"
        return Reply(text=text, values={name: chosen}, distribution=probabilities, usage=usage)

    def _probe_forced(self, request: Request, prompt: RenderedPrompt, layer: int) -> Reply:
        text = self._chat.as_text(request.prefill or "")
        tokens = self._chat.encode(prompt.text + text)
        self._model.check_length(len(tokens))
        own = len(tokens) - common_length(tokens, self._chat.encode(prompt.text))
        state, usage = self._read(tokens, prompt, layer)
        return Reply(text=text, hidden_state=_mean(state.states[-own:]), usage=usage)

    def _probe_written(self, request: Request, prompt: RenderedPrompt, layer: int) -> Reply:
        state, usage, sent = self._begin(request, prompt, "")
        tokens: list[int] = []
        is_whole = False
        for sampled in self._sample_tokens(request, state, sent, layer):
            usage["output_tokens"] += 1
            piece = self._chat.decode([sampled.token])
            if is_whole := sampled.token in self._model.ends or bool(
                _AFTER_A_SENTENCE.search(piece)
            ):
                break
            tokens.append(sampled.token)
            if is_whole := bool(_END_OF_A_SENTENCE.search(piece)):
                self._model.read(state, (sampled.token,), layer)
                break
        hidden = _mean(state.states) if is_whole and tokens else None
        text = self._chat.decode(tokens).strip()
        return Reply(text=text, hidden_state=hidden, usage=usage, sent=sent, **_ending(is_whole))

    def _write(self, request: Request, prompt: RenderedPrompt, prefill: str) -> Reply:
        state, usage, sent = self._begin(request, prompt, prefill)
        sampled = list(self._sample_tokens(request, state, sent))
        usage["output_tokens"] = len(sampled)
        is_whole = sampled[-1].token in self._model.ends
        said = sampled[:-1] if is_whole else sampled
        text = prefill + self._chat.decode([each.token for each in said])
        found: dict[str, Any] = _ending(is_whole)
        if request.sampling.logprobs and ("answer" in request.fields or distributed_field(request)):
            sent["logprobs"] = True
            found |= read_logprobs(as_logprobs(said, self._chat), text, request)
        return Reply(text=text, usage=usage, sent=sent, **found)

    def _begin(
        self, request: Request, prompt: RenderedPrompt, prefill: str
    ) -> tuple[DecodeState, dict[str, int], dict[str, Any]]:
        """Read the prompt. Returns the state, the usage so far and the settings in force."""
        tokens = self._chat.encode(prompt.text + prefill)
        self._model.check_length(len(tokens) + 1)
        room = self._model.context_length - len(tokens)
        sent = {
            "temperature": request.sampling.temperature or 0,
            "max_tokens": min(request.sampling.max_tokens or self._chat.default_limit, room),
        }
        return *self._read(tokens, prompt), sent

    def _sample_tokens(
        self, request: Request, state: DecodeState, sent: dict[str, Any], layer: int | None = None
    ) -> Iterator[SampledToken]:
        """Lazy: a token is fed back to the model only when the next is asked for."""
        rng = np.random.default_rng(request.sampling_seed)
        for left in reversed(range(sent["max_tokens"])):
            self._check_time()
            sampled = sample_token(state.next_token, sent["temperature"], rng)
            yield sampled
            if sampled.token in self._model.ends or not left:
                return
            self._model.read(state, (sampled.token,), layer)


def sample_token(next_token: Floats, temperature: float, rng: np.random.Generator) -> SampledToken:
    if temperature:
        probabilities = softmax((next_token - next_token.max()) / temperature)
        token = int(rng.choice(len(probabilities), p=probabilities))
    else:
        token = int(next_token.argmax())
    likeliest = np.argpartition(next_token, -_ALTERNATIVES)[-_ALTERNATIVES:].tolist()
    alternatives = {each: float(next_token[each]) for each in likeliest}
    return SampledToken(token, float(next_token[token]), alternatives)


def as_logprobs(sampled: Sequence[SampledToken], chat: ChatTemplate) -> dict[str, Any]:
    """The tokens' probabilities in OpenAI's format."""
    content: list[dict[str, Any]] = []
    start = 0
    for end in range(1, len(sampled) + 1):
        group = sampled[start:end]
        text = chat.decode([each.token for each in group])
        if text.endswith(_HALF_A_CHARACTER) and end < len(sampled):
            continue
        # The tokens of one character share out its bytes.
        start, whole = end, text.encode()
        for place, each in enumerate(group):
            is_last = place == len(group) - 1
            alternatives = [
                {"token": chat.decode([t]), "logprob": p} for t, p in each.alternatives.items()
            ]
            content.append(
                {
                    "token": text if is_last else "",
                    "bytes": list(whole[place : None if is_last else place + 1]),
                    "logprob": each.log_probability,
                    "top_logprobs": alternatives,
                }
            )
    return {"content": content}


def _ending(is_whole: bool) -> dict[str, Any]:
    return {"finish": "stop"} if is_whole else {"finish": "length", "status": "truncated"}


def _mean(states: Sequence[Any]) -> list[float]:
    return [float(value) for value in np.mean(states, axis=0)]
