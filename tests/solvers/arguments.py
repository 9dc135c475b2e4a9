"""Check a worked argument against its question, a step at a time.

A checker yields whether each step holds, given the question and the steps before it, and returns
the answer that the argument reaches. Like the solvers, they work from the text alone.
"""

import ast
import itertools
import re
from datetime import datetime, timedelta
from fractions import Fraction

from .constraints import read_islanders, read_race
from .quantities import read_roads
from .reading import Reader, require
from .steps import WEEKDAYS

DATE = r"(\d+ \w+ \d+)"
NUMBER = r"(-?\d+)"


def check(family, question, argument):
    """Whether each step holds, and the answer reached."""
    reader, holds = Reader(argument), []
    steps = CHECKERS[family](question, reader)
    try:
        while True:
            holds.append(next(steps))
    except StopIteration as end:
        require(reader.position == len(argument), reader.unknown_wording())
        return holds, end.value


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def arithmetic(question, reader):
    signs = {"Add": "+", "Subtract": "-", "Multiply by": "*", "division by": "mod"}
    (last,) = reader.expect(r"I began with (\d+)\.")
    yield int(last) == numbers(question)[0]
    for operation, operand in re.findall(rf"({'|'.join(signs)}) (\d+)\.", question):
        stated = f"{last} {signs[operation]} {operand}"
        (last,) = reader.expect(rf"{re.escape(stated)} = {NUMBER}(?:, then|\.)")
        yield eval(stated.replace("mod", "%")) == int(last)
    reader.expect_text(f"That leaves {last}.")
    return last


def calendar(question, reader):
    def day(text):
        return datetime.strptime(text, "%d %B %Y").date()

    (last,) = reader.expect(rf"I counted from {DATE}\.")
    yield last == re.search(DATE, question)[1]
    for way, count, letter in re.findall(r"Go (forward|back) (\d+)(?: \* (\w))? days", question):
        before, days = day(last), int(count)
        if letter:
            value = {"D": before.day, "M": before.month, "W": before.isoweekday()}[letter]
            weekday = f" ({WEEKDAYS[before.weekday()]})" if letter == "W" else ""
            reader.expect_text(f"{letter} is {value}{weekday}, and {count} * {value} =")
            days *= value
        word, sign = ("later", 1) if way == "forward" else ("earlier", -1)
        (last,) = reader.expect(rf"{days} days {word} is {DATE}\.")
        yield day(last) == before + timedelta(sign * days)
    reader.expect_text(f"That ends on {last}.")
    return last


def logic(question, reader):
    """A line stands for the worlds that it allows. A world is a set of liars."""
    statements, asked = read_islanders(question)
    people = [speaker for speaker, _, _ in statements]
    worlds = [
        frozenset(c) for n in range(len(people) + 1) for c in itertools.combinations(people, n)
    ]
    allowed_by = {
        speaker: {
            liars
            for liars in worlds
            if (true_of_knaves + len(set(named) - liars)) % 2 == (speaker not in liars)
        }
        for speaker, named, true_of_knaves in statements
    }
    reader.accept(r"A statement settles .* drops out\.")
    lines, lies = {}, {}
    while line := reader.accept(r"(\d+)\. (?:From what (\w+) says|By (\d+) and (\d+)), (.*)\."):
        number, speaker, one, other, claim = line.groups()
        named = set(re.findall(r"[A-Z]\w+", claim))
        is_odd = bool(re.search("lying|opposites|odd", claim))
        lines[number] = {liars for liars in worlds if len(named & liars) % 2 == is_odd}
        yield (allowed_by[speaker] if speaker else lines[one] & lines[other]) <= lines[number]
        if len(named) == 1:
            lies[named.pop()] = is_odd
    kinds = reader.expect(rf"That means {asked[0]} is a (\w+) and {asked[1]} is a (\w+)\.")
    yield [kind == "knave" for kind in kinds] == [lies[name] for name in asked]
    return ", ".join(f"{name} is a {kind}" for name, kind in zip(asked, kinds, strict=True))


def ordering(question, reader):
    runners, clues, asked = read_race(question)
    (first,) = reader.expect(r"I put (\w+) at 0, with higher numbers further back\.")
    at = {first: 0}
    for new, gap, way, known, *like, place in reader.accept_all(
        r"(\w+) is (\d+) places? (behind|ahead of) (\w+)"
        rf"(?:, the same gap as from (\w+) to (\w+))?, so at {NUMBER}\."
    ):
        pair, sign = ((known, new), 1) if way == "behind" else ((new, known), -1)
        if like[0]:
            is_given = (*pair, tuple(like)) in clues or (*like, pair) in clues
            yield is_given and at[like[1]] - at[like[0]] == int(gap)
        else:
            yield (*pair, int(gap)) in clues
        at[new] = int(place)
        yield at[new] == at[known] + sign * int(gap)
    (order,) = reader.expect(r"From the lowest number to the highest, the order is (.*)\.")
    yield order.split(", ") == sorted(runners, key=at.__getitem__)
    (answer,) = reader.expect(rf"Counting along that list, place {asked} goes to (\w+)\.")
    yield order.split(", ")[asked - 1] == answer
    return answer


def paths(question, reader):
    roads, start, goal = read_roads(question)
    reader.expect_text(f"I worked outward from {start}, keeping the best distance to each town.")
    best = {start: 0}
    for town, km in reader.accept_all(r"(\w+) is (\d+) km away[,.]"):
        require(list(roads.predecessors(town)) == [start], "another way in is overlooked")
        best[town] = int(km)
        yield best[town] == roads[start][town][0]["weight"]
    while heading := reader.accept(r"(\w+):"):
        town, totals = heading[1], {}
        for so_far, km, total, via in reader.accept_all(
            r"(\d+) \+ (\d+) = (\d+) via (\w+)(?: or|[,.])"
        ):
            totals[via] = int(total)
            yield (int(so_far), int(km)) == (best[via], roads[via][town][0]["weight"])
            yield int(so_far) + int(km) == totals[via]
        require(set(totals) == set(roads.predecessors(town)), "another way in is overlooked")
        best[town] = min(totals.values())
        if len(totals) > 1:
            reader.expect_text(f"so {best[town]}.")
    reader.expect_text(f"That makes {best[goal]} km to {goal}.")
    return str(best[goal])


def probability(question, reader):
    if "marble" not in question:
        chance, answer = yield from tosses(question, reader)
        yield Fraction(answer) == chance
        return answer
    (count, other), (wanted, unwanted) = numbers(question), re.findall(r"\d (\w+)", question)
    total = count + other
    reader.expect_text(f"There are {count} + {other} = {total} marbles in all.")
    if "One marble" in question:
        (answer,) = reader.expect(
            rf"The chance of {unwanted} is {other} in {total}, "
            rf"and every other marble is {wanted}\. Taking that chance from 1 leaves (\S+)\."
        )
        yield Fraction(answer) == 1 - Fraction(other, total)
        return answer
    pairs, good, answer = reader.expect(
        rf"Taken in order, two can be drawn in {total} \* {total - 1} = (\d+) ways\. "
        rf"Two {wanted} ones can be drawn in {count} \* {count - 1} = (\d+) ways\. "
        r"That is \2 out of \1, or (\S+) in lowest terms\."
    )
    yield int(pairs) == total * (total - 1)
    yield int(good) == count * (count - 1)
    yield Fraction(answer) == Fraction(int(good), int(pairs))
    return answer


def tosses(question, reader):
    start, _, divisor, *listed, bound = numbers(question)
    reader.expect_text(
        f"From {start}, I listed the score for every sequence of tosses, mod {divisor}."
    )
    scores = [start]
    for toss, added, factor in zip(*[iter(listed)] * 3, strict=True):
        due = [(n + added) % divisor for n in scores] + [n * factor % divisor for n in scores]
        given = reader.expect(
            rf"Toss {toss}: adding {added} gives (.*); times {factor} gives (.*)\."
        )
        scores = numbers(" ".join(given))
        yield from (score == right for score, right in zip(scores, due, strict=True))
    wins, answer = reader.expect(
        rf"A score below {bound} comes up in (\d+) of these {len(scores)}, which is (\S+)\."
    )
    yield int(wins) == sum(score < bound for score in scores)
    return Fraction(int(wins), len(scores)), answer


def programs(question, reader):
    *statements, printing = ast.parse(question.split("```")[1].removeprefix("python")).body
    values = {s.targets[0].id: s.value.value for s in statements[:3] if "b +" not in ast.unparse(s)}

    def filled(expression):
        return re.sub("[abci]", lambda name: str(values[name[0]]), ast.unparse(expression))

    def step(wording, stated, name):
        (result,) = reader.expect(rf"{re.escape(f'{wording}{stated}')} = {NUMBER}[.,]")
        values[name] = int(result)
        return eval(stated) == values[name]

    if isinstance(loop := statements[-1], ast.For):
        reader.expect_text("I traced it from a = {a}, b = {b}, c = {c}.".format(**values))
        for i in range(loop.iter.args[0].value):
            values["i"] = i
            reader.expect_text(f"With i = {i}:")
            for line in loop.body:
                assignment = line
                if isinstance(line, ast.If):
                    tested = filled(line.test.left)
                    reader.expect_text(f"{tested} is {eval(tested)}, so")
                    (assignment,) = line.body if eval(filled(line.test)) else line.orelse
                name = assignment.targets[0].id
                yield step(f"{name} = ", filled(assignment.value), name)
    else:
        reader.expect_text("With a = {a} and b = {b},".format(**values))
        yield step("b becomes ", filled(statements[2].value), "b")
        for last in statements[3:]:
            yield step("Then ", filled(last.value.left), "product")
            yield step("and a becomes ", "{product} - {a}".format(**values), "a")
    answer = filled(printing.value.args[0])
    reader.expect_text(f"It prints {answer}.")
    return answer


def tracking(question, reader):
    row = re.findall(r"holds the (\w+)", question)
    reader.expect_text(f"I kept a list in box order, starting with {', '.join(row)}.")
    for one, other, name, distance in re.findall(
        r"in boxes (\d+) and (\d+)|Swap the (\w+) with the object (\d+)", question
    ):
        first = row.index(name) if name else int(one) - 1
        second = (first + int(distance)) % len(row) if name else int(other) - 1
        named = rf" \(the {name}\)" if name else ""
        (listed,) = reader.expect(rf"Swapping {first + 1}{named} and {second + 1}: (.*)\.")
        row[first], row[second] = row[second], row[first]
        yield listed.split(", ") == row
        row = listed.split(", ")
    box = numbers(question)[-1]
    reader.expect_text(f"That leaves the {row[box - 1]} in box {box}.")
    return row[box - 1]


CHECKERS = {
    checker.__name__: checker
    for checker in (arithmetic, calendar, logic, ordering, paths, probability, programs, tracking)
}
