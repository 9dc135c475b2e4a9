"""The network: read tokens, and give the next one's probabilities and the hidden states."""

import copy
import inspect
import os
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from arena.agents.hf.chat import Chat, Tokens, UnanswerableError, common_length
from scoring.stats.estimates import Floats

# A shorter opening is read again faster than its keys and values are copied.
_WORTH_KEEPING = 64
_OPENING_TOKENS_KEPT = 8192
# A task may go back and forth between two, however long.
_OPENINGS_ALWAYS_KEPT = 2
_CACHE_NAMES = ("cache", "past_key_values")


@dataclass
class Context:
    """What the network has read so far."""

    tokens: Tokens = ()
    cache: Any = None
    next_token: Floats = field(default_factory=lambda: np.empty(0))
    """The log-probability of each."""
    states: list[Floats] = field(default_factory=list)
    """Of each token that was read with a layer given."""


class Model:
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
        self.chat = Chat(tokenizer)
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
        self._openings: OrderedDict[Tokens, Context] = OrderedDict()

    def check_length(self, length: int) -> None:
        if length > self.context_length:
            raise UnanswerableError(
                f"The prompt needs {length} tokens, and the model takes {self.context_length}."
            )

    def resume(self, tokens: Tokens, shared: Tokens) -> tuple[Context, int]:
        """A context that has read the shared opening of `tokens`, and how much of it was cached.

        The cut is the same whether or not it was, so that no result depends on the order of calls.
        """
        opening = tokens[: common_length(tokens[:-1], shared)]
        if len(opening) < _WORTH_KEEPING:
            return Context(), 0
        kept, cached = self._openings, len(opening) * (opening in self._openings)
        if not cached:
            while (
                len(kept) >= _OPENINGS_ALWAYS_KEPT
                and sum(map(len, kept)) + len(opening) > _OPENING_TOKENS_KEPT
            ):
                kept.popitem(last=False)
            kept[opening] = self.read(Context(), opening)
        kept.move_to_end(opening)
        return _fork(kept[opening]), cached

    def read(self, context: Context, tokens: Tokens, layer: int | None = None) -> Context:
        """Go on with `tokens`, in place."""
        (context.next_token,) = self._advance(context, tokens, 1, layer)
        return context

    def log_likelihood(self, context: Context, ending: Tokens) -> float:
        fed = ending[:-1]
        rows = [context.next_token, *(self._advance(_fork(context), fed, len(fed)) if fed else ())]
        return float(sum(row[token] for row, token in zip(rows, ending, strict=False)))

    def _advance(
        self, context: Context, tokens: Tokens, rows: int, layer: int | None = None
    ) -> Floats:
        """The log-probabilities that follow each of the last `rows` tokens."""
        context.tokens += tokens
        # A network that hands back no cache has to start again each time.
        fed = context.tokens if context.cache is None else tokens
        given = {self._cache_name: context.cache, "use_cache": True} if self._cache_name else {}
        given |= {"logits_to_keep": rows} if self._can_trim else {}
        try:
            with torch.inference_mode():
                ids = torch.tensor([fed], device=self.device)
                output = self._network(ids, output_hidden_states=layer is not None, **given)
        except torch.OutOfMemoryError:
            self._openings.clear()
            raise UnanswerableError(
                f"The {self.device} device ran out of memory at {len(context.tokens)} tokens."
            ) from None
        context.cache = output.get(self._cache_name)
        following = _as_array(output.logits[0, -rows:].float().log_softmax(-1))
        if layer is not None:
            context.states += list(_as_array(output.hidden_states[layer][0, -len(tokens) :]))
        if np.isnan(following).any() or not np.isfinite(context.states[-len(tokens) :]).all():
            raise UnanswerableError("The model computed values that are not numbers.")
        return following


def _fork(context: Context) -> Context:
    with torch.inference_mode():
        return Context(context.tokens, copy.deepcopy(context.cache), context.next_token)


def _as_array(tensor: Any) -> Floats:
    return np.asarray(tensor.float().cpu().numpy(), dtype=np.float64)
