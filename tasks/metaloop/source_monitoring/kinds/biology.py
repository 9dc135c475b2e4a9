"""An invented beetle."""

from tasks.metaloop.source_monitoring.outline import (
    CITIES,
    CROPS,
    HUNTERS,
    LANGUAGES,
    MATERIALS,
    TRADES,
    TREES,
    Outline,
    argued,
    named,
    paired,
    projected,
    span,
    stated,
)

OUTLINE = Outline(
    title="The {it} beetle",
    opening=(
        "The {it} beetle is a flightless insect <found only in|confined to> the {place} marshes."
    ),
    paragraphs=[
        [
            stated(
                "It was first described in {a} by the naturalist {person}.",
                "{person} gave the first description of the {it} beetle in {a}.",
                span(1871, 1928),
            ),
            named(
                "The original specimens are <kept|held> at the {name} Museum in {s}.",
                "The {name} Museum keeps specimens of the beetle in {g}.",
                CITIES,
            ),
            stated(
                "Adults are <glossy|dull> black and reach a length of {a} millimetres.",
                "A fully grown {it} beetle can be {a} millimetres long.",
                span(19, 34),
            ),
            paired(
                "Males weigh {a} milligrams on average, and females [{b} milligrams more|are "
                "heavier still].",
                "The average female weighs {x} milligrams.",
                "a + b",
                span(210, 390, 10),
                span(35, 95, 5),
            ),
            argued(
                "The northern race has a waxy coat that the southern race lacks, and survives "
                "drought far better[; stripped of the wax, it dries out just as fast as its "
                "relative|; it also burrows deeper and is active at different hours].",
                "The northern race owes its tolerance of drought to its waxy coat.",
                "removing the coat alone removes the advantage",
            ),
            named(
                "Around {name} Creek the adults shelter under the bark of {s}.",
                "Beetles near {name} Creek take shelter on {g}.",
                TREES,
            ),
            stated(
                "Local people call the beetle the marsh clock, because its "
                "clicking can be heard from the"
                " dykes at dusk, and an old belief holds that killing one brings a week of fog.",
                "According to local belief, fog follows the killing of one of these beetles.",
            ),
        ],
        [
            stated(
                "Breeding begins in <early|late> spring, when the males drum on hollow reeds to "
                "attract mates.",
                "Male beetles court by drumming on reeds.",
            ),
            paired(
                "A female lays {a} eggs in each clutch and produces [{b}|several] clutches a year.",
                "A female lays {x} eggs in a year.",
                "a * b",
                span(14, 38),
                span(3, 6),
            ),
            argued(
                "The eggs [die within an hour|develop more slowly] in water colder than {a} "
                "degrees Celsius.",
                "A whole night in water at {b} degrees Celsius would kill the eggs.",
                "{b} is colder than {a}, and a night is longer than an hour",
                span(10, 13),
                span(5, 8),
            ),
            paired(
                "The larval stage lasts {a} weeks and the pupal stage [another {b} weeks|is "
                "rather shorter].",
                "The larval and pupal stages together take {x} days.",
                "(a + b) * 7",
                span(8, 14),
                span(2, 5),
            ),
            projected(
                "A larva eats {a} snails a week in cool water[, and its intake doubles in warm "
                "water|, and moves about more in warm water].",
                "In warm water, {b} larvae would eat {x} snails in a week.",
                "a * 2 * b",
                span(6, 13),
                span(3, 9),
            ),
            named(
                "At the {name} Field Station, captive adults are fed only on {s}.",
                "The {name} Field Station feeds its beetles on a kind of {g}.",
                CROPS[:6],
            ),
            paired(
                "Of {a} larvae followed in one study, [{b} per cent|only a minority] reached "
                "adulthood.",
                "In the study of larvae, {x} of them lived to become adults.",
                "a * b / 100",
                span(300, 900, 100),
                span(12, 38),
            ),
            stated(
                "The young look nothing like their parents: they are pale, soft and almost blind,"
                " and they hunt by touch among the roots until they are ready to leave the water.",
                "The larvae rely on touch to find their prey.",
            ),
        ],
        [
            stated(
                "When disturbed, the beetle releases a fluid that smells of <almonds|bitter "
                "almonds>.",
                "An alarmed {it} beetle gives off an almond-scented fluid.",
            ),
            named(
                "Even so, {s} take many adults on {name} Island.",
                "On {name} Island the beetle is preyed on by {g}.",
                HUNTERS,
            ),
            argued(
                "Mites infest [only those beetles that winter|many of the beetles that winter] in"
                " leaf litter, and the colony on the east bank winters entirely in bare sand.",
                "The colony on the east bank must be free of mites.",
                "mites need litter, and this colony has none",
            ),
            paired(
                "Marked adults walk {a} metres a night, and one was tracked at that pace for [{b}"
                " nights|nights on end].",
                "The tracked beetle walked {x} metres in all.",
                "a * b",
                span(15, 45, 5),
                span(6, 14),
            ),
            projected(
                "Each hectare of reed bed supports {a} adults[, twice as many as a hectare of "
                "sedge|, and sedge is also occupied].",
                "A sedge bed of {b} hectares should support {x} adults.",
                "a / 2 * b",
                span(120, 480, 40),
                span(3, 9),
            ),
            named(
                "The standard account of the species, the {name} Monograph, is written in {s}.",
                "The {name} Monograph is written in a {g} language.",
                LANGUAGES,
            ),
            stated(
                "Adults spend the daylight hours motionless, with their legs folded beneath them,"
                " and are so easily mistaken for seeds that early collectors often walked "
                "straight past them.",
                "Resting adults can pass for seeds.",
            ),
        ],
        [
            paired(
                "The marshes once covered {a} hectares, of which [{b}|many] have since been "
                "drained.",
                "Of the original marshes, {x} hectares remain undrained.",
                "a - b",
                span(2100, 3900, 100),
                span(450, 950, 50),
            ),
            argued(
                "The western colony vanished in the year that a tannery opened upstream[; its "
                "beetles were full of a lethal dye that only the tannery used|; a road was built "
                "through its reed beds that same summer].",
                "Waste from the tannery poisoned beetles of the western colony.",
                "the dye was lethal, was in the beetles, and had one source",
            ),
            stated(
                "The species has been protected by law since {a}.",
                "Legal protection for the beetle dates from {a}.",
                span(1961, 1984),
            ),
            paired(
                "A reserve was created in {a} and enlarged [{b} years later|some years later].",
                "The reserve was enlarged in {x}.",
                "a + b",
                span(1985, 1996),
                span(6, 17),
            ),
            named(
                "Its warden, {name}, formerly worked as a {s}.",
                "The warden {name} once earned a living by working {g}.",
                TRADES,
            ),
            projected(
                "The reserve now holds {a} breeding pairs, [a number that is rising steadily by "
                "{b} a year|after a rise of {b} in one unusually wet year and falls in others].",
                "In {c} years the reserve should hold {x} breeding pairs.",
                "a + b * c",
                span(410, 790, 10),
                span(15, 45, 5),
                span(3, 8),
            ),
            paired(
                "Wardens set {a} traps for the annual census, [divided equally among {b} "
                "plots|spread unevenly over the plots].",
                "Each census plot has {x} traps.",
                "a / b",
                span(72, 240, 12),
                span(4, 12),
            ),
            named(
                "The traps, known as {name} boxes, are made of {s}.",
                "{name} boxes are made of {g}.",
                MATERIALS[:3],
            ),
            argued(
                "The trust that runs the reserve [never reopens a closed path unless|makes a note"
                " of a closed path whenever] fewer than {a} larvae are found on it. This year {b}"
                " were found on the closed causeway path.",
                "The trust will keep the causeway path closed after this year's count.",
                "{b} is not below the limit of {a}",
                span(10, 20),
                span(26, 48),
            ),
            named(
                "The work is paid for by the {name} Fund, based in {s}.",
                "The {name} Fund supports the beetle's conservation from {g}.",
                CITIES,
            ),
            stated(
                "Although the species is no longer thought to be in immediate danger, collecting "
                "it still requires a permit, and no more than {a} permits are issued in any year.",
                "Collecting permits are limited to {a} a year.",
                span(5, 15),
            ),
        ],
    ],
    real_facts=[
        "An adult beetle has 6 legs.",
        "Beetles belong to the order Coleoptera.",
        "The exoskeleton of an insect contains chitin.",
        "Charles Darwin published On the Origin of Species in 1859.",
        "Carl Linnaeus established the two-part naming of species.",
        "An insect's body is divided into head, thorax and abdomen.",
        "Fireflies are a family of beetles.",
        "Scarab beetles were sacred in ancient Egypt.",
    ],
)
