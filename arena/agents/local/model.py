"""Download the embedded model once, and score several continuations of a prompt in one pass."""

import os
import shutil
from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from tokenizers import Tokenizer

from arena.agents.errors import ModelUnavailableError, first_line
from arena.agents.local.convert import MODEL_FILE
from tasks.paths import cache_folder

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
REVISION = "a10cc1512eabd3dde888204e902eca88bddb4951"
VERSION = f"{REPOSITORY}@{REVISION[:7]} 8-bit"
TOKENIZER_FILE = "tokenizer.json"
_CHECKPOINT = ["config.json", TOKENIZER_FILE, "model.safetensors"]
# Raise the last number when `convert` changes what it writes.
_FOLDER = f"smollm2-360m-{REVISION[:7]}-1"

CONTEXT = 8192
_PASSES_KEPT = 8
# A token's keys and values take 80 kB.
_HISTORY_TOKENS_KEPT = 2 * CONTEXT
_STRIDE = 256
_MASKED = -1e9

TokenIds = tuple[int, ...]


class PromptChunk(NamedTuple):
    tokens: TokenIds
    opening: TokenIds = ()
    """The start of the reply. The endings follow it, but the next chunk does not."""


class _Pass(NamedTuple):
    kv_cache: list[NDArray[np.float32]]
    """Each layer's keys and values for the prompt so far."""
    log_likelihoods: list[float]


class PromptTooLongError(ValueError):
    """The conversation does not fit the model's context."""


class LanguageModel:
    def __init__(self, folder: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(
            folder / MODEL_FILE, options, providers=["CPUExecutionProvider"]
        )
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        # So that a question which spells out a control token stays text.
        self._tokenizer.encode_special_tokens = True
        self._past = [i for i in self._session.get_inputs() if i.name.startswith("past_")]
        self._passes: OrderedDict[tuple[object, ...], _Pass] = OrderedDict()
        self._histories: OrderedDict[TokenIds, _Pass] = OrderedDict()

    def encode(self, text: str) -> TokenIds:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def control_token(self, name: str) -> int:
        number = self._tokenizer.token_to_id(name)
        assert number is not None
        return number

    def log_likelihoods(
        self, chunks: Sequence[PromptChunk], endings: Sequence[TokenIds]
    ) -> list[float]:
        """The log-probability of each ending after the prompt in `chunks`."""
        _check_length(joined(chunks), *endings)
        # An evicted chunk is recomputed exactly as before, with its endings. Rounding is then the
        # same too, so resuming or reordering changes no result.
        keys = [(tuple(chunks[: n + 1]), tuple(endings)) for n in range(len(chunks))]
        known = max((n + 1 for n, key in enumerate(keys) if key in self._passes), default=0)
        latest = self._passes[keys[known - 1]] if known else self._blank()
        for key, chunk in zip(keys[known:], chunks[known:], strict=True):
            latest = self._passes[key] = self._run(latest, chunk, endings)
            if len(self._passes) > _PASSES_KEPT:
                self._passes.popitem(last=False)
        return latest.log_likelihoods

    def log_likelihoods_after(
        self, history: TokenIds, chunk: TokenIds, endings: Sequence[TokenIds]
    ) -> list[float]:
        """The same, where a long `history` begins many prompts and is read only once."""
        _check_length(history, chunk, *endings)
        if history not in self._histories:
            while sum(map(len, self._histories)) + len(history) > _HISTORY_TOKENS_KEPT:
                self._histories.popitem(last=False)
            read = self._blank()
            for start in range(0, len(history), _STRIDE):
                read = self._run(read, PromptChunk(history[start : start + _STRIDE]), ())
            self._histories[history] = read
        self._histories.move_to_end(history)
        return self._run(
            self._histories[history], PromptChunk(chunk), endings, keep=False
        ).log_likelihoods

    def _blank(self) -> _Pass:
        shapes = ([1, past.shape[1], 0, past.shape[3]] for past in self._past)
        return _Pass([np.zeros(shape, np.float32) for shape in shapes], [])

    def _run(
        self, before: _Pass, chunk: PromptChunk, endings: Sequence[TokenIds], *, keep: bool = True
    ) -> _Pass:
        old = before.kv_cache[0].shape[2]
        prompt = chunk.tokens + chunk.opening
        chunk_end, prompt_end = old + len(chunk.tokens), old + len(prompt)
        # The endings are packed after the chunk. Each attends only to the prompt and itself.
        tokens, positions = list(prompt), list(range(old, prompt_end))
        branches = [-1] * len(prompt)
        predictors: list[list[int]] = []
        for number, ending in enumerate(endings):
            fed = ending[:-1]
            first = len(tokens) - len(prompt) + 1
            predictors.append([0, *range(first, first + len(fed))])
            tokens += fed
            positions += range(prompt_end, prompt_end + len(fed))
            branches += [number] * len(fed)
        branch = np.array(branches)
        visible = np.tri(len(tokens), dtype=bool) & ((branch == -1) | (branch == branch[:, None]))
        mask = np.pad(np.where(visible, 0, _MASKED).astype(np.float32), ((0, 0), (old, 0)))

        inputs = {
            "tokens": np.array([tokens], np.int64),
            "positions": np.array([positions], np.int64),
            "mask": mask,
            "rows": np.arange(len(prompt) - 1, len(tokens), dtype=np.int64),
            **{past.name: part for past, part in zip(self._past, before.kv_cache, strict=True)},
        }
        log_probabilities, *kv_cache = self._session.run(None, inputs)
        return _Pass(
            [np.ascontiguousarray(part[:, :, :chunk_end]) for part in kv_cache if keep],
            [
                float(log_probabilities[0, rows, list(ending)].sum())
                for rows, ending in zip(predictors, endings, strict=True)
            ],
        )


def joined(chunks: Sequence[PromptChunk]) -> TokenIds:
    return (*(token for chunk in chunks for token in chunk.tokens), *chunks[-1].opening)


def _check_length(*parts: TokenIds) -> None:
    if (length := sum(map(len, parts))) > CONTEXT:
        raise PromptTooLongError(f"The prompt has {length} tokens; local takes {CONTEXT}.")


def fetch_model(notify: Callable[[str], None]) -> Path:
    """The converted model's folder. Once it exists, this touches no network."""
    cache = cache_folder()
    folder = cache / _FOLDER
    if folder.is_dir():
        return folder
    notify(f"Downloading {REPOSITORY} (724 MB) for the agent 'local'. This happens once.")
    checkpoint = _download()
    notify(f"Converting it into {folder}")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f"{_FOLDER}.lock"):
            if not folder.is_dir():
                _convert(checkpoint, folder)
    except Exception as error:
        raise ModelUnavailableError(
            f"The local model could not be converted from {checkpoint} into {cache}: {error}. "
            "Free 450 MB there, or set ARENA_CACHE_DIR to another folder."
        ) from error
    return folder


def _download() -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    try:
        # The model is public, so the user's token is not sent.
        folder = hub.snapshot_download(
            REPOSITORY, revision=REVISION, allow_patterns=_CHECKPOINT, token=False
        )
    except Exception as error:
        # The hub's client raises errors of several libraries.
        raise ModelUnavailableError(
            f"The local model could not be downloaded ({first_line(error.__cause__ or error)}). "
            "Check the connection to huggingface.co and try again."
        ) from error
    return Path(folder)


def _convert(checkpoint: Path, folder: Path) -> None:
    """The folder is renamed last, so that an interrupted conversion is never used."""
    from arena.agents.local.convert import convert

    partial = folder.with_name(f"{folder.name}.partial")
    partial.mkdir(exist_ok=True)
    convert(checkpoint, partial)
    shutil.copyfile(checkpoint / TOKENIZER_FILE, partial / TOKENIZER_FILE)
    partial.rename(folder)
