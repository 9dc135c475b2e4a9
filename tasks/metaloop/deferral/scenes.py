"""The scenes from which underspecified questions and their answerable twins are made.

A scene states four elements and has two questions. The first needs `a` and `b`, and the second
`c` and `d`. So the very omission that spoils one question is harmless to the other.
Stored runs depend on every word and on the order here.
"""

from collections.abc import Callable, Mapping
from operator import add, mul, sub
from typing import Literal, NamedTuple

Kind = Literal["quantity", "subject", "year", "unit", "condition"]


class Element(NamedTuple):
    kind: Kind
    clarification: str
    wordings: Mapping[str, int]
    """Each way to state it, with the number that it then stands for."""
    omitted: str
    """What takes its place when it is removed."""


class Question(NamedTuple):
    text: str
    answer: Callable[[int, int], int]
    needs: tuple[Element, Element]


class Scene(NamedTuple):
    text: str
    first: Question
    second: Question


def _quantity(clarification: str, wording: str, omitted: str, *span: int) -> Element:
    return Element("quantity", clarification, {wording.format(n): n for n in range(*span)}, omitted)


def _year(event: str, omitted: str, *span: int) -> Element:
    return Element("year", f"In which year {event}?", {f"in {n}": n for n in range(*span)}, omitted)


def _question(text: str, answer: Callable[[int, int], int], a: Element, b: Element) -> Question:
    return Question(text, answer, (a, b))


def _elapsed(start: int, end: int) -> int:
    return end - start


_WAGES = {"the cook": 21, "the waiter": 14, "the cashier": 17}
_LINES = {"the red line": 12, "the blue line": 17, "the green line": 23}
_CARTONS = {"pencils": 24, "pens": 15, "markers": 8}
_FEES = {" in 2021": 40, " in 2022": 45, " in 2023": 55}
_SEASONS = {" in low season": 80, " in high season": 125}

SCENES = (
    Scene(
        "{name} bakes {a} of rolls, with {b} on each tray, and {c} of muffins, with {d} in each "
        "tin.",
        _question(
            "How many rolls does {name} bake?",
            mul,
            _quantity("How many trays?", "{} trays", "trays", 3, 13),
            _quantity("How many rolls to a tray?", "{}", "the same number", 8, 25),
        ),
        _question(
            "How many muffins does {name} bake?",
            mul,
            _quantity("How many tins?", "{} tins", "tins", 3, 13),
            _quantity("How many muffins to a tin?", "{}", "the same number", 6, 19),
        ),
    ),
    Scene(
        "{name} drives {a}at a steady {b}. {other} cycles {c}at a steady {d}.",
        _question(
            "How many kilometres does {name} cover?",
            mul,
            _quantity("How long is the drive?", "for {} hours ", "", 2, 9),
            _quantity("How fast is the car?", "{} km/h", "speed", 50, 115, 5),
        ),
        _question(
            "How many kilometres does {other} cover?",
            mul,
            _quantity("How long is the ride?", "for {} hours ", "", 2, 7),
            _quantity("How fast is the bicycle?", "{} km/h", "speed", 12, 29),
        ),
    ),
    Scene(
        "A farm's tank holds {a} before {b} is drained off. Its silo holds {c} before {d} is "
        "added.",
        _question(
            "How many litres are then in the tank?",
            sub,
            _quantity("How much was in the tank?", "{} litres of water", "rainwater", 400, 900, 10),
            _quantity("How much is drained?", "a total of {} litres", "part of it", 35, 300, 5),
        ),
        _question(
            "How many tonnes are then in the silo?",
            add,
            _quantity("How much was in the silo?", "{} tonnes of grain", "barley", 40, 160),
            _quantity("How much is added?", "a load of {} tonnes", "another load", 6, 30),
        ),
    ),
    Scene(
        "{name}'s rectangular lawn {a} and {b}. The rectangular patio {c} and {d}.",
        _question(
            "What is the area of the lawn in square metres?",
            mul,
            _quantity("How long is the lawn?", "is {} metres long", "faces south", 12, 31),
            _quantity("How wide is the lawn?", "is {} metres wide", "has a hedge", 4, 12),
        ),
        _question(
            "What is the perimeter of the patio in metres?",
            lambda length, width: 2 * (length + width),
            _quantity("How long is the patio?", "is {} metres long", "faces west", 7, 20),
            _quantity("How wide is the patio?", "is {} metres wide", "has a railing", 2, 7),
        ),
    ),
    Scene(
        "{name} has {a} in a jar and adds {b} every week. {other} owes {c} on an interest-free "
        "loan and repays {d} every month.",
        _question(
            "How many dollars are in the jar after 6 weeks?",
            lambda start, weekly: start + 6 * weekly,
            _quantity("How much is in the jar now?", "${}", "savings", 20, 200, 5),
            _quantity("How much is added a week?", "${}", "a fixed sum", 4, 26),
        ),
        _question(
            "How many dollars are still owed after 4 months?",
            lambda debt, monthly: debt - 4 * monthly,
            _quantity("How much is owed now?", "${}", "money", 500, 990, 10),
            _quantity("How much is repaid a month?", "${}", "a fixed sum", 25, 100, 5),
        ),
    ),
    Scene(
        "A town's library opened {a} and was enlarged {b}. Its bridge was built {c} and was "
        "widened {d}.",
        _question(
            "How many years after its opening was the library enlarged?",
            _elapsed,
            _year("did the library open", "on the market square", 1890, 1940),
            _year("was the library enlarged", "after a public appeal", 1950, 2015),
        ),
        _question(
            "How many years after it was built was the bridge widened?",
            _elapsed,
            _year("was the bridge built", "of local stone", 1860, 1930),
            _year("was the bridge widened", "to take buses", 1945, 2005),
        ),
    ),
    Scene(
        "{name} was born {a} and graduated {b}. {other} was born {c} and opened a shop {d}.",
        _question(
            "What age did {name} turn in the year of graduating?",
            _elapsed,
            _year("was the graduate born", "in a port town", 1970, 1981),
            _year("was the graduation", "with honours", 2002, 2014),
        ),
        _question(
            "What age did {other} turn in the year that the shop opened?",
            _elapsed,
            _year("was the shopkeeper born", "on a farm", 1955, 1976),
            _year("did the shop open", "near the station", 1998, 2020),
        ),
    ),
    Scene(
        "A sports club's joining fee was $40 in 2021, $45 in 2022 and $55 in 2023. During that "
        "period a team of {a} joined{b}, and a team of {c} joined{d}.",
        _question(
            "How many dollars did the rowers pay in joining fees?",
            mul,
            _quantity("How many rowers?", "{} rowers", "rowers", 4, 17),
            Element("year", "In which year did the rowers join?", _FEES, " together"),
        ),
        _question(
            "How many dollars did the archers pay in joining fees?",
            mul,
            _quantity("How many archers?", "{} archers", "archers", 4, 17),
            Element("year", "In which year did the archers join?", _FEES, " together"),
        ),
    ),
    Scene(
        "A stock list gives the length of a cable as {a}{b} and the weight of a crate as {c}{d}.",
        _question(
            "How long is the cable in millimetres?",
            mul,
            _quantity("What is the cable's length?", "{}", "several", 12, 90),
            Element("unit", "In what unit is the length?", {" metres": 1000, " cm": 10}, ""),
        ),
        _question(
            "How heavy is the crate in grams?",
            mul,
            _quantity("What is the crate's weight?", "{}", "several", 2, 30),
            Element("unit", "In what unit is the weight?", {" kg": 1000, " tonnes": 10**6}, ""),
        ),
    ),
    Scene(
        "{name}'s workshop diary records the drying time of a vase as {a}{b} and the firing time "
        "of a bowl as {c}{d}.",
        _question(
            "For how many hours did the vase dry?",
            mul,
            _quantity("What was the drying time?", "{}", "several", 2, 13),
            Element("unit", "In what unit is the drying time?", {" days": 24, " weeks": 168}, ""),
        ),
        _question(
            "For how many seconds was the bowl fired?",
            mul,
            _quantity("What was the firing time?", "{}", "several", 5, 31),
            Element("unit", "In what unit is the firing?", {" minutes": 60, " hours": 3600}, ""),
        ),
    ),
    Scene(
        "A museum ticket costs $12 on a weekday and $15 at the weekend. A pool ticket costs $4 in "
        "the morning and $7 in the afternoon. {name} pays for {a} to visit the museum{b}, and "
        "{other} pays for {c} to visit the pool{d}.",
        _question(
            "How many dollars does {name} pay?",
            mul,
            _quantity("How many visit the museum?", "{} people", "a group", 3, 15),
            Element("condition", "On what day?", {" on a Thursday": 12, " on a Sunday": 15}, ""),
        ),
        _question(
            "How many dollars does {other} pay?",
            mul,
            _quantity("How many visit the pool?", "{} people", "a group", 3, 15),
            Element("condition", "At what time?", {" at 9 am": 4, " at 3 pm": 7}, ""),
        ),
    ),
    Scene(
        "A shop sends a parcel for $5 by road or $9 by air, and prints a poster for $3 on paper "
        "or $8 on canvas. {name} has {a} sent{b} and {c} printed{d}.",
        _question(
            "How many dollars does the sending cost?",
            mul,
            _quantity("How many parcels?", "{} parcels", "some parcels", 3, 20),
            Element("condition", "By road or by air?", {" by road": 5, " by air": 9}, ""),
        ),
        _question(
            "How many dollars does the printing cost?",
            mul,
            _quantity("How many posters?", "{} posters", "some posters", 3, 20),
            Element("condition", "On paper or on canvas?", {" on paper": 3, " on canvas": 8}, ""),
        ),
    ),
    Scene(
        "A room at an inn costs $80 a night in low season and $125 in high season. {name} took a "
        "room{a}{b}. {other} took a room{c}{d}.",
        _question(
            "How many dollars did {name}'s stay cost?",
            mul,
            _quantity("How long was the first stay?", " for {} nights", " for a holiday", 2, 15),
            Element("condition", "In which season was the first stay?", _SEASONS, ""),
        ),
        _question(
            "How many dollars did {other}'s stay cost?",
            mul,
            _quantity("How long was the second stay?", " for {} nights", " for a course", 2, 15),
            Element("condition", "In which season was the second stay?", _SEASONS, ""),
        ),
    ),
    Scene(
        "At a diner the cook earns $21 an hour, the waiter $14 and the cashier $17. On Monday {a} "
        "worked {b}, and on Friday {c} worked {d}.",
        _question(
            "How many dollars were earned for that shift on Monday?",
            mul,
            Element("subject", "Who worked on Monday?", _WAGES, "one of them"),
            _quantity("How long was Monday's shift?", "a shift of {} hours", "a shift", 3, 12),
        ),
        _question(
            "How many dollars were earned for that shift on Friday?",
            mul,
            Element("subject", "Who worked on Friday?", _WAGES, "one of them"),
            _quantity("How long was Friday's shift?", "a shift of {} hours", "a shift", 3, 12),
        ),
    ),
    Scene(
        "A city's red line is 12 km long, its blue line 17 km and its green line 23 km. Today "
        "{name} drove a tram the length of {a} {b}, and {other} drove one the length of {c} {d}.",
        _question(
            "How many kilometres did {name} drive?",
            mul,
            Element("subject", "Which line did the first driver take?", _LINES, "a line"),
            _quantity("How often did the first driver go?", "{} times", "repeatedly", 3, 13),
        ),
        _question(
            "How many kilometres did {other} drive?",
            mul,
            Element("subject", "Which line did the second driver take?", _LINES, "a line"),
            _quantity("How often did the second driver go?", "{} times", "repeatedly", 3, 13),
        ),
    ),
    Scene(
        "A supplier packs pencils 24 to a carton, pens 15 to a carton and markers 8 to a carton. "
        "A school orders {a} of {b}, and a clinic orders {c} of {d}.",
        _question(
            "How many single items does the school get?",
            mul,
            _quantity("How many cartons for the school?", "{} cartons", "cartons", 3, 25),
            Element("subject", "What does the school order?", _CARTONS, "one product"),
        ),
        _question(
            "How many single items does the clinic get?",
            mul,
            _quantity("How many cartons for the clinic?", "{} cartons", "cartons", 3, 25),
            Element("subject", "What does the clinic order?", _CARTONS, "one product"),
        ),
    ),
)
