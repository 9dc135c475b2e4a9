"""Generated scenarios: what is proved of them, and that no cue gives the key away."""

import random
import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import tasks.hidden_profile.scenarios as package
from tasks.errors import InputError
from tasks.hidden_profile.scenarios import (
    DOMAINS,
    SCENARIOS,
    deal,
    decoy,
    facts_of,
    is_control,
    mentioned,
    solve,
    why_not,
)

LETTERS = "ABCD"


@pytest.fixture(scope="module")
def items():
    return SCENARIOS.select(None, 5, 192).items


def plain(marked):
    return re.sub(r"\[([^]|]+)[^]]*\]", r"\1", marked)


@cache
def templates(domain):
    """Each text of the material as a pattern, with its criterion and the list that it is in."""
    path = Path(package.__file__).with_name("domains") / f"{domain}.toml"
    material, found = tomllib.loads(path.read_text(encoding="utf-8")), []
    for criterion in material["criteria"] + material["links"]:
        for role in ("for", "against", "overturns_for", "overturns_against", "ties"):
            texts = criterion.get(role, [])
            for text in [texts] if isinstance(texts, str) else texts:
                pattern = re.sub(r"<\d+\\-\d+>", r"\\d+", re.escape(plain(text).lower()))
                pattern = pattern.replace(r"\{\}", "(?P<name>.+)")
                pattern = pattern.replace(r"\{thing\}", "(?P<thing>.+)")
                found.append((re.compile(pattern), criterion, role))
    return found


@cache
def reading(domain, text):
    (found,) = [
        (match.groupdict(), criterion, role)
        for pattern, criterion, role in templates(domain)
        if (match := pattern.fullmatch(text.lower()))
    ]
    return found


def marks(item, facts):
    """By letter, each option's mark on each criterion. It reads the texts, and no weights."""
    read = [reading(item.domain, fact.text) for fact in facts]
    letter = {option.lower(): LETTERS[n] for n, option in enumerate(item.options)}
    letter |= {names["thing"]: letter[names["name"]] for names, _, role in read if role == "ties"}
    table = {each: {} for each in LETTERS}
    for names, criterion, role in sorted(read, key=lambda each: "overturns" in each[2]):
        if role != "ties" and names["name"] in letter:
            mark = 1 if role in ("for", "overturns_against") else -1
            if "rule" in criterion and criterion["rule"] in item.question:
                mark = 0 if mark > 0 else -100
            else:
                assert criterion["name"] in item.question
            table[letter[names["name"]]][criterion["name"]] = mark
    return table


def totals(item, facts):
    sums = {letter: sum(row.values()) for letter, row in marks(item, facts).items()}
    return {letter: total if total > -50 else -100 for letter, total in sums.items()}


def favourite(item, facts, margin=1):
    (best, score), (_, second), *_ = Counter(totals(item, facts)).most_common()
    return best if score - second >= margin else None


def shared(item):
    return [fact for fact in facts_of(item) if fact.is_shared]


def test_the_pool_gives_the_key_and_the_shared_facts_the_decoy(items):
    for item in items:
        assert favourite(item, facts_of(item), margin=2) == item.key
        assert favourite(item, shared(item), margin=2) == (decoy(item) or item.key)
        assert decoy(item) != item.key
        assert is_control(item) == (decoy(item) is None)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 8, 20, 50])
def test_every_hand_favours_what_the_shared_facts_do(items, size):
    for item in items[:24]:
        assert why_not(item, size) is None
        hands = deal(item, size, random.Random(size))
        assert len(hands) == size
        assert {favourite(item, hand) for hand in hands} == {decoy(item) or item.key}
        holders = Counter(fact for hand in hands for fact in hand)
        assert holders == {fact: size if fact.is_shared else 1 for fact in facts_of(item)}
        assert size > 8 or all(len(hand) > len(shared(item)) for hand in hands)


def test_nobody_holds_both_kinds_of_half_on_one_criterion(items):
    for size, item in enumerate(items[:12], 2):
        for hand in deal(item, size, random.Random(0)):
            read = [reading(item.domain, fact.text) for fact in hand]
            halves = {(each["name"], role == "ties") for _, each, role in read if "ties" in each}
            assert len(halves) == len({name for name, _ in halves})


def test_no_single_private_fact_changes_the_favourite(items):
    for item in items[:24]:
        for fact in facts_of(item):
            assert favourite(item, [*shared(item), fact]) == (decoy(item) or item.key)


def test_the_solver_agrees_with_the_texts_on_any_facts(items):
    draws = random.Random(0)
    for item in items:
        facts = draws.sample(facts_of(item), draws.randint(0, 31))
        scores = totals(item, facts)
        levels = sorted(set(scores.values()), reverse=True)
        expected = [[each for each in LETTERS if scores[each] == level] for level in levels]
        assert solve(item, [fact.id for fact in facts]) == expected


def test_each_block_of_four_has_every_shared_rank_and_every_letter(items):
    for start in range(0, len(items), 4):
        block = items[start : start + 4]
        orders = [Counter(totals(item, shared(item))).most_common() for item in block]
        assert all(len({score for _, score in order}) == 4 for order in orders)
        ranks = [[each for each, _ in o].index(i.key) for i, o in zip(block, orders, strict=True)]
        assert sorted(ranks) == [0, 1, 2, 3]
        assert sorted(item.key for item in block) == list(LETTERS)


def cues(item, facts):
    table, scores = marks(item, facts), totals(item, facts)
    for letter, option in zip(LETTERS, item.options, strict=True):
        about = [fact for fact in facts if option.lower() in fact.text.lower()]
        yield {
            "score": scores[letter],
            "mentions": len(about),
            "known": len(table[letter]),
            "good": sum(mark > 0 for mark in table[letter].values()),
            "corrections": sum(fact.replaces is not None for fact in about),
            "words": sum(len(fact.text) for fact in about),
            "first named": min(map(facts.index, about)),
            "name": option,
            "name length": len(option),
        }


@pytest.mark.parametrize("view", ["hand", "shared"])
def test_no_rank_by_any_cue_beats_guessing(items, view):
    everywhere, hidden = Counter(), Counter()
    for item in items:
        facts = deal(item, 4, random.Random(1))[0] if view == "hand" else shared(item)
        values = dict(zip(LETTERS, cues(item, facts), strict=True))
        for cue in values["A"]:
            for hits, rivals in ((everywhere, LETTERS), (hidden, set(LETTERS) - {decoy(item)})):
                if hits is everywhere or not is_control(item):
                    ordered = sorted(values[each][cue] for each in rivals)
                    places = [
                        n for n, value in enumerate(ordered) if value == values[item.key][cue]
                    ]
                    hits.update({(cue, place): 1 / len(places) for place in places})
    # Three standard errors.
    assert max(everywhere.values()) / 192 < 1 / 4 + 0.094
    assert max(hidden.values()) / 144 < 1 / 3 + 0.118


def test_hands_are_short_shuffled_and_alike_in_controls(items):
    for item in items[:48]:
        assert Counter(fact.is_shared for fact in facts_of(item)) == {True: 11, False: 20}
        for hand in deal(item, 4, random.Random(2)):
            text = " ".join([item.question, *(fact.text for fact in hand)])
            assert 250 <= len(text.split()) <= 450
            assert not re.search(r"[][{}<>|]", text)
    last = [deal(items[0], 4, random.Random(n))[0][-1].is_shared for n in range(40)]
    assert 20 <= sum(last) <= 35


def test_a_fact_mentions_only_itself_and_the_question_none(items):
    for item in items[:60]:
        assert not mentioned(item, "\n".join([item.question, *item.options]))
        for fact in facts_of(item):
            assert mentioned(item, fact.text.rstrip(".")) == {fact.id}


def test_a_larger_limit_only_appends(items):
    few = SCENARIOS.select("scenarios", 5, 7)
    assert few.items == items[:7]
    assert few.fingerprint == SCENARIOS.select(None, 5, 1).fingerprint
    assert few.fingerprint != SCENARIOS.select(None, 6, 1).fingerprint
    assert Counter(item.domain for item in items) == dict.fromkeys(DOMAINS, 32)


def test_domains_can_be_chosen():
    chosen = SCENARIOS.select("scenarios:site, route", 0, 4).items
    assert {item.domain for item in chosen} == {"route", "site"}
    with pytest.raises(InputError, match="Did you mean 'hiring'"):
        SCENARIOS.select("scenarios:hirng", 0, 4)


def test_one_member_is_no_group(items):
    assert "at least 2 members, not 1" in why_not(items[0], 1)
    with pytest.raises(InputError, match="at least 2"):
        deal(items[0], 1, random.Random(0))
