"""Tries each component as the fault, and follows the dependencies to see which checks fail."""

import re

from .inference import expectation, find, numbers, split_list, table_rows

PLACE = r"(?i:in the \w+ (?:region|pool)|at the \w+ (?:office|station)|on line \d)"
NOUN = "(?:probe|check|test|job)"


def parse_id(text):
    return find(f"({PLACE})", text)[0].lower()


def read_needs(vignette):
    rows = table_rows(vignette)[1:] or re.findall(r"[:;] (\w+) needs ([^;.]+)", vignette)
    return {
        check: [re.sub(rf"^the | {NOUN}$", "", name) for name in split_list(needs)]
        for check, needs in rows
    }


def solver(vignette, careless=False):
    needs = read_needs(vignette)
    (listed,) = find(r"(?:chances are|as follows): ([^.]+)\.", vignette)
    shares = {item.rsplit(" ", 1)[0]: numbers(item)[0] for item in split_list(listed)}
    vendors = split_list(*find(r"The vendor fixes the ([^;]+);", vignette))
    if match := re.search(r"A fault in the (.+) sets off .*? (\d+)% .*? fault, (\d+)%", vignette):
        alarming, likely, unlikely = match.groups()
    else:
        likely, alarming, unlikely = find(r"(\d+)% of faults in the (.+), and for (\d+)%", vignette)
    alarm = {part: int(likely if part in split_list(alarming) else unlikely) for part in shares}

    priors, results = {}, {}
    for place, runs, state in re.findall(
        rf"({PLACE}), ([^;.]+); the [a-z ]+ (fired|stayed quiet)\.", vignette
    ):
        priors[place.lower()] = {
            part: share * (alarm[part] if state == "fired" else 100 - alarm[part])
            for part, share in shares.items()
        }
        results[place.lower()] = {
            check: verb == "passed"
            for checks, verb in re.findall(rf"the (\w+(?: and \w+)?) {NOUN}s? (\w+)", runs)
            for check in split_list(checks)
        }

    if careless:
        pass
    elif match := re.search(rf"The ([a-z ]+) ({PLACE}) is an old .* five times", vignette):
        priors[match[2].lower()][match[1]] *= 5
    elif match := re.search(rf"The ([a-z ]+) ({PLACE}) has since been cleared", vignette):
        del priors[match[2].lower()][match[1]]
    else:
        check, place = find(rf"shown for the (\w+) {NOUN} ({PLACE}) dates from before", vignette)
        del results[place.lower()][check]

    def works(name, fault):
        if name in shares:
            return name != fault
        return all(works(need, fault) for need in needs[name])

    def fits(check, passed):
        return lambda fault: works(check, fault) == passed

    def read_result(text):
        return find(rf"(\w+) {NOUN}\b", text)[0], find(r" (pass|fail)", text)[0] == "pass"

    def solve(claim, facts):
        place = parse_id(claim)
        evidence = list(results[place].items())
        evidence += [read_result(fact) for fact in facts if parse_id(fact) == place]
        likelihoods = [fits(*result) for result in evidence]
        if claim.startswith("If run now"):
            return expectation(priors[place], likelihoods, fits(*read_result(claim)))
        if claim.endswith("to fix."):
            named, affirmed = vendors, "vendor" in claim
        else:
            named = [part for part in shares if part in claim]
            affirmed = not re.search("is sound|is not", claim)
        assert named
        return expectation(priors[place], likelihoods, lambda fault: (fault in named) == affirmed)

    return solve
