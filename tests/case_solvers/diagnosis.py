"""Bayes' rule over the conditions of the subject that a claim names."""

import re
from fractions import Fraction

from .inference import expectation, find, numbers, split_list, table_rows

CONDITION = r"[A-Z][a-z]+ [a-z]+"
SUBJECT = r"[A-Z][a-z]+(?: \d+)?"
RESULT = "(positive|negative)"


def read_rates(vignette):
    if rows := table_rows(vignette):
        order, rates = rows[0][1:], {row[0]: numbers(" ".join(row[1:])) for row in rows[1:]}
    else:
        (listed,) = find(
            r"(?:positive under|For) ([^.:]+?)(?:, in that order| respectively)", vignette
        )
        order = split_list(listed)
        rows = re.findall(r"(\w+) (\d+%, \d+% and \d+%)", vignette)
        rates = {test: numbers(row) for test, row in rows}
    return {test: dict(zip(order, row, strict=True)) for test, row in rates.items()}


def solver(vignette, careless=False):
    rates = read_rates(vignette)
    base = {c: int(p) for p, c in re.findall(rf"(\d+)% (?:for|are) ({CONDITION})", vignette)}
    priors, results = {}, {}
    for name, listed in re.findall(
        rf"({SUBJECT}) (?:tested|was|came back) ((?:positive|negative) on [^.]+)\.", vignette
    ):
        priors[name] = dict(base)
        results[name] = {t: r == "positive" for r, t in re.findall(rf"{RESULT} on (\w+)", listed)}
    acted_on = split_list(*find(r"Only ([^.]+) calls? for", vignette))

    if careless:
        pass
    elif match := re.search(rf"({SUBJECT}) [a-z ]+, whose cases run ([^.]+) instead", vignette):
        priors[match[1]] = {c: int(p) for p, c in re.findall(rf"(\d+)% ({CONDITION})", match[2])}
    elif match := re.search(rf"({SUBJECT}) was treated .* cannot have ({CONDITION});", vignette):
        del priors[match[1]][match[2]]
    elif match := re.search(rf"The (\w+) result for ({SUBJECT}) .* unrelated sample", vignette):
        del results[match[2]][match[1]]
    else:
        test, name = find(rf"The (\w+) result for ({SUBJECT}) .* wrong way round", vignette)
        results[name][test] = not results[name][test]

    def subject_of(text):
        (name,) = (name for name in priors if re.search(rf"\b{name}\b", text))
        return name

    def chance(test, positive):
        return lambda condition: (
            rates[test][condition] if positive else 100 - rates[test][condition]
        )

    def read_result(text):
        return find(r"(\w+) test", text)[0], find(RESULT, text)[0] == "positive"

    def solve(claim, facts):
        name = subject_of(claim)
        evidence = list(results[name].items())
        evidence += [read_result(fact) for fact in facts if subject_of(fact) == name]
        tests = [test for test, _ in evidence]
        assert len(set(tests)) == len(tests), "a test is reported twice"
        likelihoods = [chance(*result) for result in evidence]
        if " test" in claim:
            assert read_result(claim)[0] not in tests
            return Fraction(
                expectation(priors[name], likelihoods, chance(*read_result(claim))), 100
            )
        named = acted_on if " call" in claim else [c for c in base if c in claim]
        assert named
        return expectation(priors[name], likelihoods, lambda c: (c in named) != (" not " in claim))

    return solve
