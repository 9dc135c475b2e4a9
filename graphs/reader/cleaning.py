"""Strip hidden reasoning and typography from a reply, leaving plain statements."""

import re

_THINK_TAG = re.compile(
    r"<(/?)(?:think|thinking|thought|reasoning|scratchpad)>|\[(/?)think\]", re.IGNORECASE
)

# Not NFKC, which would turn a superscript into a digit and takes quadratic time on some input.
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2013\u2014\u2212\u3001\u3002\u3010\u3011\u300c\u300d\r",
    "''\"\"---,.[][]\n",
    "\u200b\u200c\u200d\ufeff`$",
)
_TABLE = re.compile(
    r"^\|([^\n]{1,200}+)\n\|[-:| ]{1,200}+\n\|([^\n]{1,600}+)$(?!\n\|)", re.MULTILINE
)
# A rewrite is tried only on a text that has one of its marks. No rewrite brings in a new mark.
_REWRITES = [
    (frozenset(marks), re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for marks, pattern, replacement in (
        ("~", r"~~[^~\n]{1,100}+~~", ""),
        ("{", r"(?<=\d)\{,\}", ","),
        ("\\", r"(?<=\d)(?=\\[dt]?frac)", " "),
        ("\\", r"\\[dt]?frac\{(\d{1,9}+)\}\{(\d{1,9}+)\}", r"\1/\2"),
        ("<", r"<\|begin_of_box\|>([^<]{0,300}+)<\|end_of_box\|>", r"⟦\1⟧"),
        ("\\", r"\\(?:text\w{0,2}|math\w{2}|mbox) ?\{([^{}]{0,300}+)\}", r"\1"),
        ("\\", r"\\(?:boxed|fbox) ?\{((?:[^{}]|\{[^{}]{0,50}+\}){0,300}+)\}", r"⟦\1⟧"),
        ("\\<", r"\\[()\[\],;! ]|(?-i:</?(?:b|u|em|strong|code)>)", " "),
        ("<", r"<(\d[\d.]{0,9}+ ?%?)>", r"\1"),
        ("\\", r"\\%", "%"),
        ("\\", r"\\(?:times|cdot)\b", "\u00d7"),
        ("\\", r"\\approx\b", "≈"),
        ("<", r"<(\w{1,30}+)>([^<>]{0,300}+)</\1>", r"\n\1: \2\n"),
        ("*", r"(?<=[\d)%])(?:\*| \* )(?=[\d(])", "\u00d7"),
        # Emphasis goes; the signs in a*b and snake_case stay.
        ("*_", r"\*{2,}+|(?<![^\W_])[*_]++|(?<![*_])[*_]++(?![^\W_])", ""),
        ("", r"[^\S\n]++", " "),
        ("", r"^ ?(?:#{1,6}+|[-+\u2022](?= )|\d\.(?= [a-z ]{1,20}:))? ?| $", ""),
        ("[", r"^\[([a-z ]{2,30}+)\]:? ?", r"\1: "),
        ("|", r"^\| ?([a-z ]{1,30}?) ?\| ?([^|\n]{1,300}?) ?\|$", r"\1: \2"),
        ("", r"\n{3,}+", "\n\n"),
    )
]


def visible_text(reply: str) -> str:
    """The reply without think blocks, even those that lack an opening or a closing tag."""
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
    return bool(tags) and not any(tags[-1])


def _table_as_lines(table: re.Match[str]) -> str:
    """A table of one row says the same as a labelled line for each column."""
    cells = zip(table[1].split("|"), table[2].split("|"), strict=False)
    return "\n".join(f"{title.strip()}: {cell.strip()}" for title, cell in cells if title.strip())


def plain_text(reply: str) -> str:
    """The visible text without Markdown or LaTeX. A boxed value is left between ⟦ and ⟧."""
    text = visible_text(reply).replace("\r\n", "\n")
    text = (text if text.isascii() else text.translate(_FULL_WIDTH)).translate(_TYPOGRAPHY)
    if not re.search(r"(?m)^[^>\n]", text):
        # Where every line is quoted, nobody is.
        text = re.sub(r"(?m)^>", "", text)
    text = _TABLE.sub(_table_as_lines, text)
    characters = set(text)
    for marks, pattern, replacement in _REWRITES:
        if not marks or not marks.isdisjoint(characters):
            text = pattern.sub(replacement, text)
    return text.strip()
