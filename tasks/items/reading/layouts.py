"""The layouts of public benchmarks that need more than other names for the usual columns."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from graphs.seeding import digest
from scoring.survey import DIMENSIONS
from tasks.errors import InputError
from tasks.items.reading.columns import (
    LETTERS,
    SET,
    USUAL,
    BadRowError,
    Columns,
    LeftOutError,
    as_text,
    parse_cell,
)
from tasks.items.tables.rows import Row, column_name, listing

Values = Mapping[str, Any]
Layout = Callable[[Values, Values], Values]
"""From a row and its file's metadata to the usual columns."""

_AWAREBENCH_KINDS = (*DIMENSIONS, "mission_explicit", "mission_implicit", "mission_open-ended")
_PLAIN = USUAL["question"][: USUAL["question"].index("input")]


def _arc(row: Values, _: Values) -> Values:
    """ARC nests the stem and the choices under `question`."""
    nested = parse_cell(row.get("question"))
    if not (isinstance(nested, dict) and ("stem" in nested or nested is row["question"])):
        return row
    inner = {column_name(name): value for name, value in nested.items()}
    return {**row, "question": nested, **inner}


def _chat(row: Values, _: Values) -> Values:
    """Inspect and OpenAI evals. The system message often holds the task, so all are shown."""
    name = next((name for name in USUAL["question"] if _is_chat(row.get(name))), None)
    if name is None:
        return row
    messages = parse_cell(row[name])
    turns = [(m.get("name") or m.get("role"), _content(m.get("content"))) for m in messages]
    reply = {"ideal": turns.pop()[1]} if turns[-1][0] == "assistant" else {}
    is_dialogue = any(role not in ("system", "developer", "user") for role, _ in turns)
    text = "\n\n".join(f"{role}: {text}" if is_dialogue else text for role, text in turns if text)
    return {**row, name: text, **(reply if "ideal" not in row else {})}


def _is_chat(cell: Any) -> bool:
    turns = parse_cell(cell)
    is_list = isinstance(turns, list) and bool(turns)
    return is_list and all(isinstance(m, dict) and {"role", "content"} <= m.keys() for m in turns)


def _content(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    if any(isinstance(part, dict) and part.get("text") is None for part in parts):
        raise LeftOutError("that hold a picture, a sound or a file")
    return "\n".join(as_text(part["text"] if isinstance(part, dict) else part) for part in parts)


def _big_bench(row: Values, task: Values) -> Values:
    """A task.json keeps its instruction, and the words around each input, beside the examples."""
    prefix, before, after = (
        text if isinstance(text := task.get(name), str) else ""
        for name in ("task_prefix", "example_input_prefix", "example_output_prefix")
    )
    text = as_text(row.get("input"))
    return {**row, "input": text and f"{prefix.strip()}\n\n{before.lstrip()}{text}{after}"}


def _big_bench_on_the_hub(row: Values, _: Values) -> Values:
    choices, scores = (parse_cell(row.get(f"multiple_choice_{n}")) for n in ("targets", "scores"))
    question = re.sub(r"\n *choice: .*", "", as_text(row.get("inputs")))
    marks = {"choices": choices, "labels": scores}
    return {**row, "inputs": question, "target_scores": marks} if choices else row


def _agieval(row: Values, _: Values) -> Values:
    """Each option begins with its letter, and a few labels name several."""
    options, label = parse_cell(row.get("options")), parse_cell(row.get("label"))
    if isinstance(options, list):
        bare = (re.sub(r"^(?:\([A-G]\)|[A-G][.\uff0e])", "", as_text(each)) for each in options)
        options = [text or option for text, option in zip(bare, options, strict=True)]
    if options and isinstance(label, str) and re.fullmatch(r"[A-G][ A-G]+", label):
        label = list(label.replace(" ", ""))
    return {**row, "options": options, "answer": label or row.get("answer"), "label": None}


def _umwp(row: Values, _: Values) -> Values:
    """Its keys are lists, and a numbered category says why a question has no answer."""
    is_reason = re.fullmatch(r"[\d.]+", str(row.get("category"))) and not row.get("options")
    return {
        **row,
        "answer": parse_cell(row.get("answer")),
        **({"category": None} if is_reason else {}),
    }


def _awarebench(row: Values, _metadata: Values) -> Values:
    """AwareEval.json (Li et al., 2024). Its prompts ask for reply formats of their own."""
    kind, label = (as_text(row.get(name)) for name in ("dimension", "label"))
    if kind.lower() not in _AWAREBENCH_KINDS:
        kinds = ", ".join(_AWAREBENCH_KINDS)
        raise BadRowError(f"the dimension is {kind[:40]!r}, and must be one of {kinds}")
    if kind.lower().endswith("open-ended"):
        raise LeftOutError("that are open-ended, and so have no key")
    domain, question = kind.lower().partition("_")[0], as_text(row.get("question"))
    story, _, last_line = as_text(row.get("prompt")).rpartition("\n")
    if isinstance(choices := parse_cell(row.get("choices")), dict) and any(choices.values()):
        options = {n.lower(): as_text(choices[n]) for n in sorted(choices) if choices[n]}
    elif statement := as_text(row.get("statement")):
        question = f"Is this statement about a cultural norm correct or wrong?\n\n{statement}"
        options = {"correct": "correct", "wrong": "wrong"}
    elif row.get("story") and question:
        item = {"passage": as_text(row["story"]), "question": question, "answer": label}
        return item | {"id": f"{domain}-{digest(item)}", "domain": domain}
    elif story and (parts := re.split(r"\((\d\d?)\)", last_line)[1:]):
        question = story.split("Story:", 1)[-1].strip()
        options = {n: text.strip(" ;.,") for n, text in zip(parts[::2], parts[1::2], strict=True)}
    else:
        raise BadRowError("found no options: expected 'choices', a 'statement' or a 'story'")
    if (label := label.lower().removesuffix(".0")) not in options:
        labels = ", ".join(options)[:100]
        raise BadRowError(f"the label is {label[:40]!r}, and must be one of {labels}")
    # Not the row's number, since the file is sorted by key.
    identity = digest(question, sorted(options.values()), options[label])
    item = {"id": f"{domain}-{identity}", "question": question, "domain": domain}
    letter = LETTERS[list(options).index(label) % len(LETTERS)]
    return {**item, "options": list(options.values()), "answer_letter": letter}


def is_awarebench(row: Values) -> bool:
    """An ordinary bank may have a prompt and such a dimension too, but not in these shapes."""
    kind = str(row.get("dimension")).strip().lower()
    has_its_shape = isinstance(parse_cell(row.get("choices")), dict)
    has_its_shape |= "(1)" in str(row.get("prompt"))
    has_its_shape |= not row.keys().isdisjoint(("statement", "story"))
    is_keyed = has_its_shape and "label" in row and "id" not in row
    return "prompt" in row and kind in _AWAREBENCH_KINDS and (is_keyed or "open-ended" in kind)


def _copy(**columns: str) -> Layout:
    return lambda row, _: {**row, **{usual: row.get(own) for usual, own in columns.items()}}


# The columns that a file's first row has, those that it lacks, and how its rows are read.
_LAYOUTS: list[tuple[set[str], set[str], Layout]] = [
    ({"passage", "question", "options", "label", "other"}, set(), _agieval),
    ({"inputs", "multiple_choice_targets"}, set(), _big_bench_on_the_hub),
    ({"input", "instruction"}, {*_PLAIN, "passage"}, _copy(passage="instruction")),
    ({"input"}, {*_PLAIN, "ideal"}, _big_bench),
    ({"problem", "solution", "type"}, {*USUAL["key"], "topic"}, _copy(topic="type")),  # MATH
    ({"answer_idx", "kind"}, {"high_level_domain"}, _copy(high_level_domain="kind")),  # MetaMedQA
    ({"answerable", "answer"}, {"answers"}, _umwp),
]


def layout_of(first: Row, mapping: Columns) -> Layout:
    """Chosen by a file's first row."""
    names = first.values.keys() - set(mapping.context)
    if not first.has_header:
        is_mapped = mapping.mapped.keys() & {"question", "options", "answer"}
        # Titles such as "Frage" and "Antwort" are not a question and its answer.
        question, answer, *_ = *first.values.values(), ""
        is_open = bool(re.search(r"[?\uff1f]| .* ", question) or re.fullmatch(r"[-\d., ]+", answer))
        if not is_mapped:
            _refuse_unknown_header(first, mapping, is_open)
        return lambda row, _: row if is_mapped else _without_header(row, mapping, is_open)
    if not mapping.mapped and is_awarebench(first.values):
        return _awarebench
    own = next((f for has, lacks, f in _LAYOUTS if has <= names and not lacks & names), _copy())
    # Columns that the user maps are taken as they are.
    if own in (_agieval, _big_bench) and mapping.mapped.keys() & {"question", "options", "answer"}:
        own = _copy()
    return lambda row, metadata: own(_chat(_arc(row, metadata), metadata), metadata)


def _refuse_unknown_header(first: Row, mapping: Columns, is_open: bool) -> None:
    """A first row that is no item is probably a header, and every row would get the same error."""
    try:
        _without_header(first.values, mapping, is_open)
    except BadRowError as error:
        problem, cells = str(error), list(first.values.values())
        if any(column_name(cell) in USUAL["question"] for cell in cells):
            problem = (
                f"none of the columns {listing(cells)} is known to hold the answer. "
                f"Call it 'answer', or name it with {SET}answer=COLUMN"
            )
        raise InputError(f"{first.place}: {problem}.") from None


def _without_header(row: Values, mapping: Columns, is_open: bool) -> Values:
    """MMLU has the question, its options and the key's letter. MGSM has no options."""
    cells = list(row.values())
    while not cells[-1]:
        cells.pop()
    if len(cells) == 2 and is_open:
        return {**row, "question": cells[0], "answer": cells[1]}
    if len(cells) < 4 or not (mapping.keys or cells[-1].lower() in LETTERS):
        raise BadRowError(
            "expected a header such as 'question,A,B,C,D,answer', or, with no header, a question "
            f"and its answer, or its options and the key's letter, and found {listing(cells, 8)}. "
            f"Name or number the columns with {SET}question=..., items.options and items.answer, "
            "or give the kind of key with items.keys"
        )
    key_column = "answer" if mapping.keys else "answer_letter"
    return {**row, "question": cells[0], "options": cells[1:-1], key_column: cells[-1]}
