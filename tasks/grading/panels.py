"""Which judges grade which agent. A model tends to favour its own family's wording."""

import re
from collections.abc import Mapping

_MAKERS = {
    "openai": r"gpt|chatgpt|o\d|codex",
    "anthropic": r"claude",
    "google": r"gemini|(?:code|med)?gemma",
    "meta": r"(?:code)?llama",
    "mistral": r"[a-z]+(?:s|x)tral",
    "alibaba": r"qwen|qwq",
    "deepseek": r"deepseek",
    "xai": r"grok",
    "cohere": r"command|aya",
    "microsoft": r"phi",
    "amazon": r"nova|titan",
    "moonshot": r"kimi",
    "zhipu": r"(?:chat)?glm",
}
_MODEL = re.compile(
    rf"(?<![a-z])(?:{'|'.join(f'(?P<{maker}>{names})' for maker, names in _MAKERS.items())})"
    r"(?![a-z])"
)


def family_of(model: str) -> str:
    """The maker, where the model's name shows it, and otherwise the name's first word."""
    name = model.lower().rpartition("/")[2]
    if known := _MODEL.search(name):
        return str(known.lastgroup)
    return re.split(r"[^a-z]", name)[0] or name


def choose_panel(family: str, judges: Mapping[str, str]) -> list[str]:
    """From each judge's family, the judges of other families; all of them if there are none."""
    return [judge for judge, own in judges.items() if own != family] or list(judges)
