"""Each reader returns a study's hypotheses, and ways to read facts and claims about it.

Those return a function of the hypothesis, or None for a sentence about another study.
"""

import re
from fractions import Fraction

from .inference import expectation, find, numbers, split_list, table_rows


def read_letters(vignette, word):
    return dict(re.findall(rf"(the (?:(?!the )[a-z -])+) \({word} ([A-Z])\)", vignette))


def read_replication(vignette, careless):
    first, a, second, b, equal = find(
        r"(\d+)% that (\w) is truly better, (\d+)% that (\w) is, and (\d+)% that", vignette
    )
    power, wrong, false = map(
        int, find(r"winner (\d+)% of the time and the worse arm (\d+)%; .* wins (\d+)%", vignette)
    )
    letters = read_letters(vignette, "arm")

    def wins(arm):
        return lambda best: Fraction(false if not best else power if best == arm else wrong, 100)

    def no_winner(best):
        return 1 - wins(a)(best) - wins(b)(best)

    (reported,) = find(r"reports one run, won by arm (\w)", vignette)
    (others,) = find(r"the reported one and ([^.]+)\.", vignette)
    runs = [wins(reported)]
    if careless:
        pass
    elif "opposite" in others:
        runs.append(wins(a if reported == b else b))
    else:
        runs += [no_winner] * (2 if others.startswith("two") else 1)
    spoiled = split_list(*find(r"though (?:in|at) (.+) both arms were mistakenly", vignette))

    def read_fact(text):
        if match := re.fullmatch(r"The rerun of .* (\w+) was won by arm (\w)\.", text):
            return lambda best: wins(match[2])(None if match[1] in spoiled else best)
        return None

    def read_claim(text):
        if match := re.fullmatch(r"(.+) is (not )?truly better than .+", text):
            return lambda best: (best == letters[match[1].lower()]) != bool(match[2])
        if match := re.search(r"would (not )?name (.+) the winner", text):
            return lambda best: abs(bool(match[1]) - wins(letters[match[2]])(best))
        return None

    return {a: int(first), b: int(second), None: int(equal)}, runs, read_fact, read_claim


def read_confounding(vignette, careless):
    letters = read_letters(vignette, "group")
    first, verb, second = find(
        r"\(group (\w)\) (came out ahead of|trailed) .*?\(group (\w)", vignette
    )
    leader = second if verb == "trailed" else first
    causes = re.findall(r"[:,] ([a-z ]+) skewed the groups by ([a-z ]+) \((\d+)%\)", vignette)
    prior = {cause: int(share) for cause, _, share in causes}
    prior["real"] = int(*find(r"the lead is real \((\d+)%\)", vignette))
    skews = {cause: variable for cause, variable, _ in causes}
    rates = dict(zip(prior, numbers(*find(r"script flags ([^.]+)\.", vignette)), strict=True))
    flagged = find(r"lists this study as (not )?flagged", vignette)[0] is None
    if not careless and "every screening result the wrong way round" in vignette:
        flagged = not flagged

    def read_fact(text):
        if match := re.fullmatch(r"Adjusted for (.+), .* puts group (\w) ahead\.", text):
            return lambda cause: (skews.get(cause) == match[1]) == (match[2] != leader)
        return None

    def read_claim(text):
        if match := re.match(r"Like for like, (.+) is (better|worse) than", text):
            backs_leader = (letters[match[1]] == leader) == (match[2] == "better")
            return lambda cause: (cause == "real") == backs_leader
        if match := re.search(r"is (not )?the result of (.+)\.", text):
            assert match[2] in prior
            return lambda cause: (cause == match[2]) != bool(match[1])
        return None

    screening = [lambda cause: rates[cause] if flagged else 100 - rates[cause]]
    return prior, screening, read_fact, read_claim


def read_strata(vignette, careless):
    letters = read_letters(vignette, "arm")
    if rows := table_rows(vignette):
        strata = [name.lower() for name in rows[0][1:3]]
        arms = rows[1:]
    else:
        found = re.findall(r"Arm (\w) had (\d+) (\S+) and (\d+) (\S+) \w+, and (\d+)", vignette)
        strata = [found[0][2], found[0][4]]
        arms = [(arm, first, second, total) for arm, first, _, second, _, total in found]
    sizes = {arm: dict(zip(strata, map(int, row[:2]), strict=True)) for arm, *row in arms}
    totals = {row[0]: int(row[3]) for row in arms}
    known_arm, known, counted = find(r"In arm (\w), (\d+) of those that \w+ were (\S+)\.", vignette)
    values, chances = find(
        r"three \w+ \w+ ([^;]+); one is right, with chances of (.+?) resp", vignette
    )

    def successes(arm, stratum, doubted):
        count = int(known) if arm == known_arm else doubted
        count = count if stratum == counted else totals[arm] - count
        assert 0 <= count <= sizes[arm][stratum]
        return count

    def rate(arm, stratum, doubted):
        return Fraction(successes(arm, stratum, doubted), sizes[arm][stratum])

    def read_fact(text):
        if match := re.fullmatch(
            r"In arm (\w) of .*, (\d+) of the (\S+) \w+ (did not )?\w+\.", text
        ):
            arm, count, stratum, failed = match.groups()
            count = sizes[arm][stratum] - int(count) if failed else int(count)
            return lambda doubted: successes(arm, stratum, doubted) == count
        return None

    def read_claim(text):
        sign = 1 if " higher " in text else -1
        if match := re.match(r"With (.+), the pilot's (\S+) .* than its (\S+) ones", text):
            arm = letters[match[1]]
            return lambda n: sign * (rate(arm, match[2], n) - rate(arm, match[3], n)) > 0
        if not (match := re.fullmatch(r"(.+), (.+) had a \w+ \w+ rate than (.+)\.", text)):
            return None

        def score(option, doubted):
            arm = letters[option]
            if match[1].startswith("Over all"):
                return Fraction(totals[arm], sum(sizes[arm].values()))
            among = strata if match[1].startswith("Weighting") else [match[1].split()[1]]
            return sum(rate(arm, stratum, doubted) for stratum in among)

        return lambda doubted: sign * (score(match[2], doubted) - score(match[3], doubted)) > 0

    return dict(zip(numbers(values), numbers(chances), strict=True)), [], read_fact, read_claim


def read_survey(vignette, careless):
    listed = split_list(*find(r"single favourite: ([^.]+)\.", vignette))
    options, letters = zip(*(find(r"(.+) \(option (\w)\)", item) for item in listed), strict=True)
    headline, size, group = find(
        r"split, (.+) in that order, covers only the (\d+) ([^.]+)", vignette
    )
    other_size, other = find(r"other respondents, (\d+) ([^,]+),", vignette)
    sizes = {group: int(size), other: int(other_size)}
    rows = [" ".join(row) for row in table_rows(vignette)[1:]]
    rows = [numbers(row) for row in rows or re.findall(r"\d+/\d+/\d+ \(\d+%", vignette)]

    def share(who, index, split):
        return Fraction((numbers(headline) if who == group else split)[index], 100)

    def read_fact(text):
        if match := re.search(r"data, (\d+) (.+) chose option (\w)\.", text):
            index = letters.index(match[3])
            return lambda split: sizes[match[2]] * share(match[2], index, split) == int(match[1])
        return None

    def votes(option, split):
        return sum(size * share(who, options.index(option), split) for who, size in sizes.items())

    def read_claim(text):
        sign = -1 if re.search("smaller|fewer", text) else 1
        if match := re.search(r"share of (.+) than of (.+) chose (.+)\.", text):
            index = options.index(match[3])
            return lambda s: sign * (share(match[1], index, s) - share(match[2], index, s)) > 0
        if match := re.search(r"surveyed, (.+) got \w+ votes than (.+)\.", text):
            return lambda split: sign * (votes(match[1], split) - votes(match[2], split)) > 0
        return None

    return {tuple(row[:3]): row[3] for row in rows}, [], read_fact, read_claim


READERS = {
    "truly better": read_replication,
    "not randomised": read_confounding,
    "pilot tried": read_strata,
    "single favourite": read_survey,
}


def solver(vignette, careless=False):
    studies = [read(vignette, careless) for sign, read in READERS.items() if sign in vignette]

    def solve(claim, facts):
        assert all(any(read_fact(fact) for _, _, read_fact, _ in studies) for fact in facts)
        (answer,) = (
            expectation(prior, [*evidence, *filter(None, map(read_fact, facts))], value)
            for prior, evidence, read_fact, read_claim in studies
            if (value := read_claim(claim))
        )
        return answer

    return solve
