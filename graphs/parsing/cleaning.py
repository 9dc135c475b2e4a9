"""Strip hidden reasoning and typography from a reply, leaving plain statements."""

import re

from graphs.parsing.boxes import mark_boxes

_THINK_TAG = re.compile(
    r"[<◁](/?)(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)[>▷]|\[(/?)think\]",
    re.IGNORECASE,
)
# The channels of gpt-oss (OpenAI's Harmony format). A server that drops special tokens leaves
# their names glued to the text: "analysisLet me see.assistantfinalB".
_DRAFT_CHANNEL = re.compile(
    r"<\|channel\|> ?(?:analysis|commentary)"
    r"|\A\s*+(?:assistant)?(?:analysis|commentary)(?=[^\W_]| to=)"
)
_FINAL_CHANNEL = re.compile(
    r"<\|channel\|> ?final(?:[^\n]{0,40}?<\|message\|>)?|assistantfinal(?: json)?"
    r"|\A\s*+final(?=[A-Z])"
)
_END_OF_MESSAGE = re.compile(r"<\|(?:return|end)\|>")

# Not NFKC, which would turn a superscript into a digit and takes quadratic time on some input.
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2013\u2014\u2212\u3001\u3010\u3011\u300c\u300d\r"
    "\u060c\u066a\u066b\u066c",
    "''\"\"---,[][]\n,%.,",
    "\u200b\u200c\u200d\u200e\u200f\ufe0f\ufeff`",
) | dict.fromkeys(map(ord, "\u3002\u0964"), ". ")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_TABLE = re.compile(
    r"^\|([^\n]{1,200}+)\n\|[-:| ]{1,200}+\n\|([^\n]{1,600}+)$(?!\n\|)", re.MULTILINE
)
# Without the chess pieces, card suits and musical signs, which can be part of an answer.
_EMOJI = (
    r"(?:[\u2139\u23e9-\u23fa\u25b6\u2600-\u2653\u2670-\u27bf\u2b00-\u2bff\U0001f300-\U0001faff]"
    r"{1,9}+|^:[a-z_]{3,30}+:(?= ))"
)
_OPERAND_ENDS = r"(?:(?<=[\d)}])|(?<=\b[a-z])|(?<=\d[a-z]))"
_DOLLAR = "\uff04"

# A rewrite is tried only on a text that has one of its marks. No rewrite brings in a new mark.
_BEFORE = (
    ("~", r"~~[^~\n]{1,100}+~~", ""),
    ("{", r"(?<=\d)\{,\}", ","),
    ("<", r"<\|begin_of_box\|>([^<]{0,300}+)<\|end_of_box\|>", r"⟦\1⟧"),
    ("\\", r"\\boxed (\w{1,30}+)", r"⟦\1⟧"),
    ("\\", r"\\%", "%"),
    ("\\", r"\\(?:times|cdot)(?![a-z])", "\u00d7"),
    ("\\", r"\\approx\b", "≈"),
)
_TEXT_COMMAND = r"\\(?:text\w{0,2}|math\w{2}|mbox) ?\{([^{}]{0,300}+)\}"
_DROPPING_NOTATION = (
    ("$", r"\\?\$", ""),
    ("\\", r"(?<=\d)(?=\\[dt]?frac)", " "),
    ("\\", r"\\[dt]?frac\{(\d{1,9}+)\}\{(\d{1,9}+)\}", r"\1/\2"),
    ("\\", _TEXT_COMMAND, r"\1"),
    ("\\", r"\\[()\[\],;! ]", " "),
    ("*", r"(?<=[\d)%])(?:\*| \* )(?=[\d(])", "\u00d7"),
    # Emphasis goes; the signs in a*b and snake_case stay.
    ("*_", r"\*{2,}+|(?<![^\W_])[*_]++|(?<![*_])[*_]++(?![^\W_])", ""),
)
_KEEPING_NOTATION = (
    # GSM8K's form of a final answer.
    ("#", r"(?<!\S)#### ?(-?\$?\d[\d,./]{0,30}+)(?=\s*+(?:\Z|\W*+confidence))", r"\nAnswer: \1"),
    # A dollar sign that is escaped, or has no partner on its line, is money.
    ("$", r"\\\$", _DOLLAR),
    ("$", r"^([^$\n]*+)\$(?=\d[^$\n]*+$)", rf"\1{_DOLLAR}"),
    ("$", r"\$", ""),
    ("$", _DOLLAR, "$"),
    ("\\", _TEXT_COMMAND, r" \1"),
    ("\\", r"(?<!\\)\\!\ ?|(?<=\d)\\,(?=\d{3})", ""),
    ("\\", r"(?<!\\)\\(?:[()\[\],;: ]|q?quad\b)", " "),
    ("*", rf"{_OPERAND_ENDS}(?:\*\*| \*\* )(?=-?\d|\(|[a-z]\b)", "^"),
    ("*", r"(?<=[\w)}%]) \* (?=[\w(\\])|(?<=[\d)%])\*(?=[\d(])", "\u00d7"),
    # Only paired marks are emphasis, so A*, x_{1} and __init__ stay.
    ("*", r"\*{2,}+|^ ?\* ", ""),
    ("_", r"(?<!\w)__(?!(?-i:[a-z_]{1,30}__))([^_\n]{1,300}+)__", r"\1"),
    ("*_", r"(?<![\w^)}])([*_])(?! )([^*_\n]{1,300}+)\1(?!\w)", r"\2"),
)
_AFTER = (
    ("<", r"(?-i:</?(?:b|u|em|strong|code)>)", " "),
    ("<", r"<(\d[\d.]{0,9}+ ?%?)>", r"\1"),
    ("<", r"<(\w{1,30}+)>([^<>]{0,300}+)</\1>", r"\n\1: \2\n"),
    ("", r"[^\S\n]++", " "),
    ("", rf"{_EMOJI}(?= ?\w)|(?<=[\w.%)⟧]) ?{_EMOJI}|^\d\u20e3", ""),
    ("", r"^ ?(?:#{1,6}+(?= |\w\w)|[-+\u2022](?= )|\d\.(?= [a-z ]{1,20}:))? ?| $|(?<= ) ", ""),
    ("[", r"^\[((?:[^\W\d]| ){2,30}+)\]:? ?", r"\1: "),
    ("|", r"^\| ?([a-z ]{1,30}?) ?\| ?([^|\n]{1,300}?) ?\|$", r"\1: \2"),
    ("", r"\n{3,}+", "\n\n"),
)
_REWRITES = {
    keeps_notation: [
        (frozenset(marks), re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
        for marks, pattern, replacement in (*_BEFORE, *middle, *_AFTER)
    ]
    for keeps_notation, middle in ((False, _DROPPING_NOTATION), (True, _KEEPING_NOTATION))
}


def _final_channel(reply: str) -> str | None:
    """All of a reply that has no channels. `None` where it never gets beyond its draft."""
    *before, final = _FINAL_CHANNEL.split(reply)
    if before:
        return _END_OF_MESSAGE.split(final, maxsplit=1)[0]
    return None if _DRAFT_CHANNEL.search(reply) else reply


def visible_text(reply: str) -> str:
    """The reply without drafts or think blocks, even those that lack an opening or closing tag."""
    reply = _final_channel(reply) or ""
    parts: list[str] = []
    resume: int | None = 0
    for tag in _THINK_TAG.finditer(reply):
        if tag[1] or tag[2]:
            if resume is not None:
                parts.clear()
            resume = tag.end()
        elif resume is not None:
            parts.append(reply[resume : tag.start()])
            resume = None
    if resume is not None:
        parts.append(reply[resume:])
    return "\n".join(parts).strip()


def ends_while_thinking(reply: str) -> bool:
    tags = _THINK_TAG.findall(reply)
    return _final_channel(reply) is None or (bool(tags) and not any(tags[-1]))


def _table_as_lines(table: re.Match[str]) -> str:
    """A table of one row says the same as a labelled line for each column."""
    cells = zip(table[1].split("|"), table[2].split("|"), strict=False)
    return "\n".join(f"{title.strip()}: {cell.strip()}" for title, cell in cells if title.strip())


def plain_text(reply: str, *, keep_notation: bool = False) -> str:
    """The visible text without Markdown or LaTeX. A boxed value is left between ⟦ and ⟧.

    With `keep_notation`, whatever may be part of a formula stays as it was written.
    """
    text = visible_text(reply).replace("\r\n", "\n")
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(_FULL_WIDTH))
    text = text.translate(_TYPOGRAPHY)
    if not re.search(r"(?m)^[^>\n]", text):
        # Where every line is quoted, nobody is. In ">5" and "> ]" the mark is no quotation.
        text = re.sub(r"(?m)^>(?![\d=]|[^\w\n]*+$)|^>$(?=\n)", "", text)
    elif ">" in text and not re.search(r"(?im)^(?!>).*(?:answer|boxed)", text):
        # A quotation that opens with an emoji is a callout.
        text = re.sub(rf"(?m)^> ?(?={_EMOJI})", "", text)
    text = _TABLE.sub(_table_as_lines, text)
    if "box" in text:
        text = mark_boxes(text)
    characters = set(text)
    for marks, pattern, replacement in _REWRITES[keep_notation]:
        if not marks or not marks.isdisjoint(characters):
            text = pattern.sub(replacement, text)
    return text.strip()
