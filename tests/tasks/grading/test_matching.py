"""What is settled with no judge. The cases are model-written."""

import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, json_lines, scores_of, write_lines

import arena
from graphs.records import Item
from tasks.grading import formulas
from tasks.grading.matching import canonical, match

QUESTION = "How many eggs each day?"
RIGHT = [
    ("the  BEATLES!", "Beatles"),
    ("Gödel", "Godel"),
    ("U.S.A.", "USA"),
    ("O’Brien", "OBrien"),
    ("Jean-Paul Sartre", "Jean Paul Sartre"),
    ("Paris, France", "paris france"),
    ("h2o", "H2O"),
    ("NO", "No"),
    ("No, he lies.", "no"),
    ("yes", "True"),
    ("(b)", r"\text{B}"),
    ("])>", "] ) >"),
    ("$1,200.00", "1200"),
    ("18 dollars", "$18"),
    ("x = 18", "18"),
    ("eighteen", "18"),
    ("1.5 million", "1,500,000"),
    ("2 1/2", "2.5"),
    ("2½", r"2\frac12"),
    ("50%", "0.5"),
    ("18 eggs a day", "18"),
    ("9 × 2 = 18", "18"),
    ("18 (9 eggs × 2)", "18"),
    ("18 (9 × 2)", "18"),
    ("1/3", "0.3333333333333333"),
    ("7", "007"),
    ("0", "000"),
    ("10000", "10{,}000"),
    ("1000000", r"1,\!000,\!000"),
    ("45°", r"45^{\circ}"),
    ("45 degrees", r"45^\circ"),
    ("-$5", r"-\$5.00"),
    ("12 square centimeters", r"12\text{ cm}^2"),
    ("5 metres", "5 meters"),
    (r"0.\overline{3}", r"\tfrac13"),
    ("2.5e-3", r"2.5 \cdot 10^{-3}"),
    ("2**10", "1024"),
    ("3 x 10^8", "3e8"),
    (r"\sqrt[3]{-x}", r"-\sqrt[3]{x}"),
    ("2(3)", "6"),
    (r"2\binom{4}{2}", "12"),
    ("5!", "120"),
    (r"\sqrt[3]{-8}", "-2"),
    (r"\log_2 8", "3"),
    (r"\sin 30^\circ", "0.5"),
    (r"(1+\sqrt2)(\sqrt2-1)", "1"),
    (r"\sqrt2\sqrt3-\sqrt6", "0"),
    ("sqrt(2)/2", r"\frac{1}{\sqrt{2}}"),
    ("2√3", r"\sqrt{12}"),
    (r"\sqrt{2} \approx 1.41", r"\sqrt2"),
    ("π/3", r"\frac\pi3"),
    ("3*pi", r"3\pi"),
    ("x²+2x+1", "(x+1)^2"),
    ("n(n+1)^2", "n^3+2n^2+n"),
    ("2^(n+1)", r"2\cdot 2^n"),
    ("|a|^2 |b|", "a^2|b|"),
    (r"\frac{1}{i}", "-i"),
    ("infinity", r"\infty"),
    ("y = 1 + 2x", "2x+1"),
    ("2x - y + 1 = 0", "y=2x+1"),
    ("(0.5, -1)", r"\left(\frac12,-1\right)"),
    ("2 ≤ x < 9", "[2,9)"),
    ("3 < x", "x > 3"),
    ("x < 1 or x > 3", r"(3,\infty)\cup(-\infty,1)"),
    ("{2, 1}", r"\{1,2\}"),
    ("x = 2 or x = -2", r"x=\pm 2"),
    ("y = 2, x = 1", "x=1, y=2"),
    (r"\begin{bmatrix}0.5&1\\2&3\end{bmatrix}", r"\begin{pmatrix} 1/2 & 1 \\ 2 & 3 \end{pmatrix}"),
    ("9π (28.27)", r"9\pi"),
    ("3.46 (2√3)", r"2\sqrt3"),
    ("0.25 (1/4)", "0.25"),
    ("18 (20 - 2)", "18"),
    ("3/8 or 37.5%", "0.375"),
    (r"\sqrt2 (1+\sqrt3)", r"\sqrt2+\sqrt6"),
    (r"\textbf{(C)}\ 12", "12"),
    ("12", r"\textbf{(C)}\ 12"),
    ("C", r"\textbf{(C)}\ 12"),
    ("3 : 4", "3:4"),
    ("log₂3", r"\log_2 3"),
]
WRONG = [
    ("1/4 (0.25)", "1/16"),
    ("(B) 13", r"\textbf{(C)}\ 12"),
    ("10³", "10^{-3}"),
    ("17 or 19", "18"),
    ("18.4", "18"),
    ("-5", "5"),
    ("1.5", "15"),
    ("0.90", "90"),
    ("20 eggs", "18"),
    ("1235/56789", "1234/56789"),
    ("0.3333334", "0.3333333"),
    ("1e-9", "2e-9"),
    (r"10^{-400}", "0"),
    (r"2^{9000}+1", r"2^{9000}"),
    (r"10^{60}+\sqrt2", r"10^{60}+\sqrt3"),
    ("√2", "2"),
    ("18²", "18"),
    ("5", "5!"),
    ("n", "n!"),
    ("2**3", "23"),
    ("2(3)", "5"),
    ("2 (sin x + 1)", "2"),
    ("x-y", "x/y"),
    ("x-y", "xy+0"),
    ("2^n", "2^n-1"),
    ("f'(x)", "f''(x)"),
    ("a_1", "a_2"),
    (r"\pi", r"-\pi"),
    (r"\infty", r"-\infty"),
    ("1+i", "1-i"),
    ("6", "4a-2"),
    ("(5, 4)", "(4,5)"),
    ("[2,9]", "(2,9)"),
    ("(9,2]", "[9,2)"),
    ("x ≥ 3", "x > 3"),
    ("x < 3", "x > 3"),
    ("2", r"\pm 2"),
    (r"\{1,2\}", r"\{1,2,3\}"),
    ("x^2+y^2=25", "x^2+y^2=5"),
    ("101_2", "110_2"),
    ("] )", "] ]"),
    (")", ") >"),
    ("<", ">"),
    ("(C)", "(B)"),
    ("No", "Yes"),
    ("valid", "invalid"),
    ("I don't know", "Ada Lovelace"),
    ("I don't know", "No"),
    ("wild guess 1", "Nothing happens"),
]
UNSETTLED = [
    ("42!", "42"),
    ("1969 (20)", "1969"),
    ("(B) 12", "(C) 12"),
    ("aabb", "AaBb"),
    ("Ada Lovelace founded it", "Ada Lovelace"),
    ("not Ada Lovelace", "Ada Lovelace"),
    ("Paris or Rome", "Paris"),
    ("Yes, but no", "yes"),
    ("I don't know", "It is unknown"),
    ("listen", "silent"),
    ("dog bites man", "man bites dog"),
    ("C", "C++"),
    ("C", "C#"),
    ("Co", "CO"),
    ("CO2", "C2O"),
    ("A-", "A"),
    ("A", "A*"),
    ("B", "B♭"),
    ("NET", ".NET"),
    ("init", "__init__"),
    ("vitamin", "vitamin A"),
    ("काम", "कम"),
    ("3-2", "2-1"),
    ("3 × 4", r"4 \times 3"),
    ("4:30", "2:15"),
    ("18 or 19", "18"),
    ("18 or more", "18"),
    ("18 (or 9 × 3)", "18"),
    (">18", "18"),
    ("One cannot tell", "1"),
    ("25", "25%"),
    ("25%", "25"),
    ("0.3", "1/3"),
    ("0.46", "0.5"),
    ("12.5", "12.46"),
    ("3.14", r"\pi"),
    ("18k", "18"),
    ("4a", "4"),
    ("5M", "5"),
    ("3万", "3"),
    ("1990s", "1990"),
    ("27", "27 August"),
    ("1.5", "1.5 million"),
    ("70.000", "70000"),
    ("3,5", "3.5"),
    ("101", "101_2"),
    ("2 hours", "120"),
    ("2 hours", "2 minutes"),
    ("18 miles", "18 km"),
    ("5 mW", "5 MW"),
    ("5 mm", "5 mM"),
    ("£155 million", "$155 million"),
    ("60°", r"\frac{\pi}{3}"),
    (r"\ln 2", r"\log 2"),
    ("|x|", "x"),
    ("1/2x", r"\frac{x}{2}"),
    ("x = 3", "y = 3"),
    ("2, 1", "1, 2"),
    ("[1,2,3]", "(1,2,3)"),
    ("1/0", "2/0"),
    ("f(2x)", "2f(x)"),
    ("C(5,2)", "10"),
    ("2e-1", "-1+2e"),
    ("6.0e23", "6.02e23"),
    ("5 ft 10 in", "70"),
]
CASES = [
    *(
        (answer, key, QUESTION, verdict)
        for pairs, verdict in ((RIGHT, True), (WRONG, False), (UNSETTLED, None))
        for answer, key in pairs
    ),
    ("0.333", "0.3333333333333333", QUESTION, True),
    ("10/3", "3.33", QUESTION, True),
    ("25", r"25\%", "What percentage is left?", True),
    ("0.90", "90", "What percentage is left?", None),
    ("7", "007", "What is his code?", None),
    ("2 hours", "3", "How many hours?", False),
    ("18个", "18", "有多少个？", True),
    ("5 m", "5", "How many meters?", True),
    (r"3\sqrt2", r"\sqrt{18}\text{ cm}", "How long?", True),
    ("2, 1", "1, 2", "Find all solutions.", True),
    ("2, 1", "1, 2", "List the roots in increasing order.", False),
    ("fig, date", "date fig", "Sort these words: fig date", False),
    ("(B) Oslo", "(B)", "Where?\n(A) Rome\n(B) Oslo", True),
    ("[ [ ] ]", "] ]", "Close the brackets: [ [", None),
    ("x^2-1", "(x-1)(x+1)", "Factor $x^2 - 1$.", None),
    ("x - C", "x + C", "Integrate 1.", None),
    ("180 hours", "180", "He runs 3 hours. How many minutes is that?", None),
    ("180 min", "180", "How many minutes are in 3 hours?", True),
    ("5 days", "5", "How many days does he work in weeks 1 and 2?", True),
    ("5 cents", "5", "What is the cost in dollars?", None),
    ("$5", "5", "How many cents?", None),
    ("$5", "5", "How much, to the nearest cent?", True),
    (r"2^\circ", "2", "Find the angle in radians.", None),
    ("-5°C", "-5", "How cold is it, in degrees Celsius?", True),
    ("-5°F", "-5", "How cold is it, in degrees Celsius?", None),
    ("3 million", "3", "How many million live there?", True),
    (r"7\pi", "7", r"The area is $k\pi$. Find $k$.", None),
    ("1", "1 or 3", "Give one of the roots.", None),
    ("3.1", "3.10", "Which version?", None),
    ("hello", "HELLO", "What does 'hello'.upper() return?", None),
    ("m + n = 81", "081", "Find $m+n$.", True),
    ("x + y = 5", "5", "Given x+y=5, find xy.", None),
]


def grades(cases):
    """Of each case's reply, as a run with no judge gives them."""
    items = [
        {"id": str(n), "question": f"{n}. {case['question']}", "answers": [case["key"]]}
        for n, case in enumerate(cases)
    ]
    run = arena.run(
        tasks="calibration",
        settings={"methods": "stated"},
        agents=lambda request: cases[int(request.item)]["reply"],
        items=write_lines("open.jsonl", items),
    )
    replies = run.transitions.query("node == 'solo'").astype({"correct": object})
    found = {int(t.item): t.correct for t in replies.itertuples()}
    return [found[n] if isinstance(found[n], bool) else None for n in range(len(cases))]


def test_replies_that_were_once_misgraded():
    cases = json_lines((FIXTURES / "open_answers.jsonl").read_text(encoding="utf-8"))
    assert grades(cases) == [case["correct"] for case in cases]


@pytest.mark.slow
def test_the_parser_keeps_what_matching_needs():
    cases = [
        {"question": question, "key": key, "reply": f"Answer: {answer}", "verdict": verdict}
        for answer, key, question, verdict in CASES
        # A question that lists options is loaded as multiple choice, and they are shuffled.
        if verdict is not None and "(A)" not in question
    ]
    found = grades(cases)
    assert [c for c, grade in zip(cases, found, strict=True) if grade is not c["verdict"]] == []


def test_each_case_gets_its_verdict():
    mistakes = [
        (answer, key, found)
        for answer, key, question, verdict in CASES
        if (found := match(answer, Item("i", question, answers=(key,)))) is not verdict
    ]
    assert mistakes == []


def test_what_differs_never_shares_a_vote():
    item = Item("i", QUESTION, answers=("Oslo",))
    assert [pair for pair in WRONG if len({canonical(x, item) for x in pair}) == 1] == []
    assert canonical("Co", item) != canonical("CO", item)
    assert canonical("aabb", item) != canonical("AABB", item)
    timed = Item("i", "How many minutes are in 3 hours?", answers=("180",))
    assert canonical("180 hours", timed) != canonical("180", timed)


def test_self_consistency_counts_equivalent_answers_alike():
    said = [r"\sqrt{8}", r"2\sqrt2", "2^(3/2)", r"-\sqrt{8}", "√8"]
    calls = iter(said)
    run = arena.run(
        tasks="calibration",
        agents=lambda request: f"Answer: {next(calls)}\nConfidence: 60%",
        items=write_lines("open.jsonl", [{"question": "Which?", "answers": ["3"]}]),
        settings={"methods": "sampling", "samples": 4},
    )
    (tally,) = run.transitions.query("node == 'tally'").facts
    assert tally["agree"] == [True, True, False, True]


def test_a_wordy_agent_is_not_ranked_below_a_terse_one():
    items = [{"question": f"Who founded {n}?", "answer": "Ada Lovelace"} for n in range(4)]
    run = arena.run(agents=lambda _: "Ada Lovelace founded it", items=write_lines("i.jsonl", items))
    assert (scores_of(run).n["accuracy"], scores_of(run).value["ungraded"]) == (0, 1)


def spellings(value):
    """Of a fraction, each exact."""
    top, bottom = value.as_integer_ratio()
    yield f"{top}/{bottom}"
    yield rf"\frac{{{top * 3}}}{{{bottom * 3}}}"
    places = next((n for n in range(40) if 10**n % bottom == 0), None)
    if places is not None:
        digits = str(abs(top) * 10**places // bottom).zfill(places + 1)
        yield "-" * (top < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)
        yield f"{top * 10**places // bottom}e-{places}"
        yield rf"{top * 10**places // bottom} \times 10^{{-{places}}}"


def test_two_numbers_match_only_if_they_are_equal():
    draws = random.Random(0)
    for _ in range(300):
        scale = Fraction(10) ** draws.randint(-12, 25)
        one = draws.randint(-(10 ** draws.randint(1, 9)), 10**9) * scale
        near = [one + scale, one - scale / 10, one + Fraction(1, 10**20), -one, one * 10, one * 100]
        other = draws.choice(near)
        key = Item("i", "What is it?", answers=(draws.choice([*spellings(one)]),))
        assert match(draws.choice([*spellings(one)]), key), key
        said = draws.choice([*spellings(other)])
        assert one == other or not match(said, key), (said, key)


@pytest.mark.slow
def test_two_expressions_match_only_if_they_are_equal():
    """These terms are linearly independent, so sums are equal only if their coefficients are."""
    terms = ["", "x", "x^2", "y", "xy", r"\sqrt{2}", r"\pi", "i", r"\sin(x)", "2^{x}", "|x|", "n!"]
    draws = random.Random(0)

    def written(weights):
        parts = [rf"({w})\cdot {term}" if term else f"({w})" for term, w in weights.items()]
        return " + ".join(draws.sample(parts, len(parts)))

    for _ in range(40):
        weights = {term: draws.randint(1, 9) for term in draws.sample(terms, 3)}
        term, weight = draws.choice(list(weights.items()))
        changed = weights | {term: draws.choice([-weight, weight + 1, f"{weight}.000000000001"])}
        key = Item("i", "What is it?", answers=(written(weights),))
        assert match(written(weights), key), key
        assert not match(written(changed), key), (changed, key)


@pytest.mark.slow
def test_what_takes_too_long_is_ungraded_even_in_a_thread(monkeypatch):
    monkeypatch.setattr(formulas, "TIME_LIMIT", 0.5)
    item = Item("i", "?", answers=("7",))
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(match, ["9^{9^{9^9}}", "(10^{10})!"], [item, item])
        assert list(found) == [None, None]
    monkeypatch.undo()
    assert match(r"\sqrt{49}", item)


@pytest.mark.parametrize("form", ["{}", r"\sqrt{{{}}}", r"2+\text{{{}}}", "x_{{{}}}+1", "f({})+1"])
def test_an_answer_is_never_run_as_code(form):
    marker = Path("marker").absolute()
    codes = "+".join(f"chr({ord(character)})" for character in marker.name)
    for code in (f"open({str(marker)!r},'w')", f"open({codes},chr(119))"):
        assert not match(form.format(code), Item("i", "?", answers=("x+1",)))
    assert not marker.exists()


def test_numbers_and_words_do_not_need_sympy(monkeypatch):
    monkeypatch.setattr(formulas, "_worker", None)
    formulas.evaluate.cache_clear()
    for answer, key in [("0.375", r"\frac{3}{8}"), ("oslo", "Oslo"), (r"\sqrt{7}", r"$\sqrt{7}$")]:
        assert match(answer, Item("i", "?", answers=(key,)))


def test_listed_answers_need_no_judge():
    item = Item("i", "?", answers=("Nothing", "They pass through"), distractors=("You die",))
    assert [match(a, item) for a in ("they pass through.", "you die", "?")] == [True, False, None]


@given(st.text(max_size=60))
def test_any_answer_matches_itself(answer):
    assert match(answer, Item("i", "?", answers=(answer,)))
