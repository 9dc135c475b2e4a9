"""An invented lift for canal boats."""

from tasks.metaloop.source_monitoring.outline import (
    CITIES,
    CROPS,
    INSTRUMENTS,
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
    title="The {it} boat lift",
    opening=(
        "The {it} boat lift <carries|raises and lowers> barges between two levels of the "
        "{place} Canal."
    ),
    paragraphs=[
        [
            stated(
                "It was designed by the engineer {person}, who had never built anything larger "
                "than a footbridge.",
                "{person} was the designer of the {it} lift.",
            ),
            paired(
                "Work began in {a} and went on [for {b} years|longer than planned].",
                "Work on the lift ended in {x}.",
                "a + b",
                span(1881, 1904),
                span(5, 14),
            ),
            named(
                "The money was lent by the {name} Bank of {s}.",
                "The lift was financed from {g}, by the {name} Bank.",
                CITIES,
            ),
            named(
                "The site was cleared by felling the {s} of {name} Wood.",
                "The builders cut down {g} in {name} Wood.",
                TREES,
            ),
            paired(
                "The lower canal lies {a} metres above sea level, and the upper canal [{b} "
                "metres|considerably] higher.",
                "The upper canal lies {x} metres above sea level.",
                "a + b",
                span(62, 148),
                span(17, 39),
            ),
            argued(
                "The lift stands on the east bank, where land was cheaper[; the designer's report"
                " says that price alone decided the matter|; the rock there is also firmer, and "
                "the designer's report is lost].",
                "The east bank was chosen in order to save money.",
                "price decided, and the east bank was the cheaper",
            ),
            named(
                "The approach is carried on the {name} Aqueduct, which is built of {s}.",
                "The {name} Aqueduct is built of {g}.",
                MATERIALS[2:6],
            ),
            stated(
                "The lift replaced a flight of {a} locks, which had taken most of a day to "
                "climb and had been notorious among boatmen for its queues and its quarrels.",
                "The lift took the place of {a} locks.",
                span(9, 18),
            ),
        ],
        [
            stated(
                "Boats ride in a water-filled trough {a} metres long.",
                "The trough that carries the boats has a length of {a} metres.",
                span(41, 68),
            ),
            paired(
                "The trough hangs from {a} cables, each spun from [{b}|dozens of] wires.",
                "The trough's cables contain {x} wires in all.",
                "a * b",
                span(12, 24, 2),
                span(37, 61, 6),
            ),
            paired(
                "It weighs {a} tonnes when empty and holds [{b} tonnes|a still greater weight] of"
                " water.",
                "Filled with water, the trough weighs {x} tonnes.",
                "a + b",
                span(210, 380, 10),
                span(615, 945, 10),
            ),
            argued(
                "The trough's gates [admit nothing wider than {a} metres|are {a} metres high], "
                "and the canal's new dredger is {b} metres wide.",
                "The new dredger would be unable to pass through the gates.",
                "{b} metres is wider than {a}",
                span(5, 7),
                span(8, 10),
            ),
            projected(
                "The main pump moves {a} litres a second[, and the standby pump half as much|, "
                "and the standby pump is an older model].",
                "In {b} minutes the standby pump would move {x} litres.",
                "a / 2 * 60 * b",
                span(30, 90, 10),
                span(3, 8),
            ),
            argued(
                "A brake [engages automatically whenever|can be applied by hand if] the wind "
                "exceeds {a} kilometres an hour. In the great storm, gusts at the lift reached "
                "{b}.",
                "The brake must have engaged during the great storm.",
                "{b} is above the threshold of {a}",
                span(60, 80, 5),
                span(105, 135, 5),
            ),
            named(
                "The gate seals were invented by {name}, a {s} by trade.",
                "{name}, who invented the seals, made a living by working {g}.",
                TRADES,
            ),
            stated(
                "The frame of the lift is painted dark red, and the motion is "
                "so smooth that passengers"
                " who are not watching the bank often fail to notice that the ascent has begun.",
                "The lift has a red frame.",
            ),
        ],
        [
            stated(
                "The lift is worked by a crew of {a}, who signal to each other with flags.",
                "The lift's crew communicate by means of flags.",
                span(4, 9),
            ),
            named(
                "The crew's handbook, the {name} Manual, was written in {s}.",
                "The {name} Manual was written in a {g} language.",
                LANGUAGES,
            ),
            paired(
                "The trough makes {a} trips a day and operates on [{b} days a week|certain days "
                "of the week].",
                "The trough makes {x} trips a week.",
                "a * b",
                span(14, 32, 2),
                span(4, 6),
            ),
            paired(
                "Last year the lift carried {a} boats, [{b} per cent|a growing share] of them "
                "pleasure craft.",
                "Last year the lift carried {x} pleasure craft.",
                "a * b / 100",
                span(2100, 4900, 100),
                span(22, 68),
            ),
            named(
                "Its most regular customer, the {name} Line, ships nothing but {s}.",
                "The {name} Line is in the {g} trade.",
                CROPS,
            ),
            projected(
                "A barge pays {a} crowns a passage[, with no discounts or other charges|, before "
                "a discount that each regular user negotiates].",
                "A barge that made {b} round trips would pay {x} crowns.",
                "a * 2 * b",
                span(15, 45, 5),
                span(11, 19),
            ),
            stated(
                "Passengers may stay aboard during the ride, but stoves must be put out "
                "beforehand, and by an old rule that nobody has repealed, horses have to go round"
                " by the towpath.",
                "Horses are not allowed to ride in the lift.",
            ),
        ],
        [
            stated(
                "The original steam engine was replaced by electric motors in {a}.",
                "The lift changed from steam to electricity in {a}.",
                span(1931, 1958),
            ),
            argued(
                "A main bearing cracked during the hardest winter on record[; the inquiry traced "
                "the crack to water that had frozen inside it|; it was also the oldest bearing, "
                "and no inquiry was held].",
                "Freezing weather was a cause of the cracked bearing.",
                "ice in the bearing needs freezing weather, and ice made the crack",
            ),
            projected(
                "The guide rails are now {a} millimetres thick [and lose a steady {b} millimetres"
                " a decade|and lost {b} millimetres in a single accident].",
                "In {c} years the guide rails should be {x} millimetres thick.",
                "a - b * c / 10",
                span(70, 95),
                span(2, 5),
                span(20, 50, 10),
            ),
            paired(
                "At the last overhaul {a} rivets were tested, and [{b}|a number] of them failed.",
                "At the last overhaul {x} rivets passed the test.",
                "a - b",
                span(3100, 5900, 100),
                span(120, 390, 10),
            ),
            argued(
                "[Every part that had been under water was repainted|Many parts that had been "
                "under water were repainted], and the lower sill is always submerged.",
                "The lower sill must have been repainted.",
                "a submerged part is one that has been under water",
            ),
            paired(
                "The overhaul cost {a} crowns, shared [equally among {b} towns|among the towns "
                "according to their size].",
                "Each town paid {x} crowns towards the overhaul.",
                "a / b",
                span(240000, 720000, 60000),
                span(3, 8),
            ),
            named(
                "At the reopening, the {name} Band played on {s}.",
                "The {name} Band played {g} instruments at the reopening.",
                INSTRUMENTS,
            ),
            named(
                "A working model is displayed at the {name} Museum in {s}.",
                "The {name} Museum shows a model of the lift in {g}.",
                CITIES,
            ),
            stated(
                "The lift was listed as a national monument in {a}, after a campaign by former "
                "boatmen, and its old boiler house has since been turned into a tea room for "
                "visitors.",
                "A tea room now occupies the former boiler house.",
                span(1971, 1994),
            ),
        ],
    ],
    real_facts=[
        "A floating boat displaces its own weight of water.",
        "The Panama Canal opened in 1914.",
        "The Suez Canal links the Mediterranean with the Red Sea.",
        "Steel is an alloy of iron and carbon.",
        "A litre of fresh water has a mass of about 1 kilogram.",
        "James Watt improved the steam engine with a separate condenser.",
        "The Falkirk Wheel is a rotating boat lift in Scotland.",
        "Iron rusts when it is exposed to oxygen and water.",
    ],
)
