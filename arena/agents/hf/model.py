"""A Transformers model: its chat template, and forward passes with a cache of shared prefixes."""

import copy
import inspect
import os
import re
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from jinja2 import TemplateError

from arena.agents.errors import UnanswerableError
from arena.agents.token_limit import DEFAULT_MAX_TOKENS, REASONING_MAX_TOKENS
from graphs.records import Message
from scoring.stats.estimates import Floats

TokenIds = tuple[int, ...]

_ZERO_WIDTH_SPACE = "\u200b"

# A shorter prefix is recomputed faster than its KV cache is copied.
_SHORTEST_CACHED_PREFIX = 64
_CACHED_PREFIX_TOKENS = 8192
# A task may alternate between two prefixes, however long they are.
_FEWEST_CACHED_PREFIXES = 2
_CACHE_NAMES = ("cache", "past_key_values")


class RenderedPrompt(NamedTuple):
    messages: list[Message]
    """As the model sees them."""
    text: str
    """Up to where the reply begins."""
    shared: TokenIds
    """The prefix that many other prompts share."""


class ChatTemplate:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        controls = [re.escape(token.content) for token in added if token.special]
        self._control = re.compile("|".join(controls) or "(?!)")
        self._anchor = self.encode("a")
        reasons = re.search("think|reasoning", str(tokenizer.chat_template))
        self.default_limit = REASONING_MAX_TOKENS if reasons else DEFAULT_MAX_TOKENS

    def encode(self, text: str) -> TokenIds:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def decode(self, tokens: Sequence[int]) -> str:
        """Decodes after an anchor token, since some tokenizers drop a leading space."""
        anchor, whole = (
            self._tokenizer.decode(
                [*self._anchor, *more], skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
            for more in ((), tokens)
        )
        return str(whole[len(anchor) :])

    def as_text(self, text: str) -> str:
        """Escape control tokens, so that a question that contains one cannot end its own turn."""
        return self._control.sub(lambda m: m[0][0] + _ZERO_WIDTH_SPACE + m[0][1:], text)

    def prompt(
        self, messages: Sequence[Message], shared_turns: int, *, no_thinking: bool
    ) -> RenderedPrompt:
        """`no_thinking` keeps a reasoning model's template from opening a think block."""
        seen = [Message(role=m["role"], content=self.as_text(m["content"])) for m in messages]
        options = {"enable_thinking": False} if no_thinking else {}
        try:
            text = self._render(seen, add_generation_prompt=True, **options)
        except TemplateError:
            merged = _alternating(seen)
            shared_turns, seen = max(0, shared_turns - len(seen) + len(merged)), merged
            try:
                text = self._render(seen, add_generation_prompt=True, **options)
            except TemplateError as error:
                raise UnanswerableError(f"The chat template refuses this prompt: {error}") from None
        try:
            shared = self._render(seen[:shared_turns], **options) if shared_turns else ""
        except TemplateError:
            shared = ""
        return RenderedPrompt(seen, text, self.encode(shared))

    def _render(self, messages: Sequence[Message], **options: bool) -> str:
        return str(self._tokenizer.apply_chat_template(messages, tokenize=False, **options))


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """For templates that have no system role, or take no two turns of one role in a row."""
    merged: list[Message] = []
    for message in messages:
        role = "user" if message["role"] == "system" else message["role"]
        before = [merged.pop()["content"]] if merged and merged[-1]["role"] == role else []
        merged.append(Message(role=role, content="\n\n".join([*before, message["content"]])))
    return merged


@dataclass
class DecodeState:
    """What the network has read so far."""

    tokens: TokenIds = ()
    cache: Any = None
    next_token: Floats = field(default_factory=lambda: np.empty(0))
    """The log-probability of each possible next token."""
    states: list[Floats] = field(default_factory=list)
    """The hidden state of each token that was read with a `layer`."""


class CausalModel:
    def __init__(self, folder: Path) -> None:
        # A config could otherwise name a kernel on the hub, which is code.
        os.environ["USE_HUB_KERNELS"] = "NO"
        transformers.logging.disable_progress_bar()
        safely = {"trust_remote_code": False, "local_files_only": True}
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template; choose a chat or instruct model")
        gpu = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        self.device = str(gpu or "cpu")
        network, loaded = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            use_safetensors=True,
            dtype="auto" if gpu else torch.float32,
            output_loading_info=True,
            **safely,
        )
        if missing := sorted(loaded["missing_keys"]):
            raise ValueError(f"its files lack weights, such as {missing[0]}, that would be random")
        self._network = network.to(self.device).eval()
        self.chat = ChatTemplate(tokenizer)
        config = network.config.get_text_config()
        self.layers: int = config.num_hidden_layers
        self.context_length: int = getattr(config, "max_position_embeddings", None) or int(
            tokenizer.model_max_length
        )
        ends = network.generation_config.eos_token_id
        self.ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        takes = inspect.signature(network.forward).parameters
        self._can_trim = "logits_to_keep" in takes
        # The name depends on the architecture and on the library's release.
        self._cache_name = next((name for name in _CACHE_NAMES if name in takes), None)
        self._prefixes: OrderedDict[TokenIds, DecodeState] = OrderedDict()

    def check_length(self, length: int) -> None:
        if length > self.context_length:
            raise UnanswerableError(
                f"The prompt needs {length} tokens, and the model takes {self.context_length}."
            )

    def resume(self, tokens: TokenIds, shared: TokenIds) -> tuple[DecodeState, int]:
        """The state after the shared prefix of `tokens`, and how many tokens came from the cache.

        The split is the same with or without a cache hit, so results do not depend on call order.
        """
        prefix = tokens[: common_length(tokens[:-1], shared)]
        if len(prefix) < _SHORTEST_CACHED_PREFIX:
            return DecodeState(), 0
        kept, cached = self._prefixes, len(prefix) * (prefix in self._prefixes)
        if not cached:
            while (
                len(kept) >= _FEWEST_CACHED_PREFIXES
                and sum(map(len, kept)) + len(prefix) > _CACHED_PREFIX_TOKENS
            ):
                kept.popitem(last=False)
            kept[prefix] = self.read(DecodeState(), prefix)
        kept.move_to_end(prefix)
        return _fork(kept[prefix]), cached

    def read(self, state: DecodeState, tokens: TokenIds, layer: int | None = None) -> DecodeState:
        """Feed `tokens` to the network, updating `state` in place."""
        (state.next_token,) = self._advance(state, tokens, 1, layer)
        return state

    def log_likelihood(self, state: DecodeState, ending: TokenIds) -> float:
        fed = ending[:-1]
        rows = [state.next_token, *(self._advance(_fork(state), fed, len(fed)) if fed else ())]
        return float(sum(row[token] for row, token in zip(rows, ending, strict=False)))

    def _advance(
        self, state: DecodeState, tokens: TokenIds, rows: int, layer: int | None = None
    ) -> Floats:
        """The log-probabilities that follow each of the last `rows` tokens."""
        state.tokens += tokens
        # A network that hands back no cache has to start again each time.
        fed = state.tokens if state.cache is None else tokens
        given = {self._cache_name: state.cache, "use_cache": True} if self._cache_name else {}
        given |= {"logits_to_keep": rows} if self._can_trim else {}
        try:
            with torch.inference_mode():
                ids = torch.tensor([fed], device=self.device)
                output = self._network(ids, output_hidden_states=layer is not None, **given)
        except torch.OutOfMemoryError:
            self._prefixes.clear()
            raise UnanswerableError(
                f"The {self.device} device ran out of memory at {len(state.tokens)} tokens."
            ) from None
        state.cache = output.get(self._cache_name)
        following = _as_array(output.logits[0, -rows:].float().log_softmax(-1))
        if layer is not None:
            state.states += list(_as_array(output.hidden_states[layer][0, -len(tokens) :]))
        if np.isnan(following).any() or not np.isfinite(state.states[-len(tokens) :]).all():
            raise UnanswerableError("The model computed values that are not numbers.")
        return following


def common_length(*sequences: TokenIds) -> int:
    columns = zip(*sequences, strict=False)
    differing = (place for place, column in enumerate(columns) if len(set(column)) > 1)
    return next(differing, min(map(len, sequences)))


def _fork(state: DecodeState) -> DecodeState:
    with torch.inference_mode():
        return DecodeState(state.tokens, copy.deepcopy(state.cache), state.next_token)


def _as_array(tensor: Any) -> Floats:
    return np.asarray(tensor.float().cpu().numpy(), dtype=np.float64)
