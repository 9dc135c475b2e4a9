"""The siege of an invented port."""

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
    title="The siege of {it}",
    opening=(
        "{it} was a free port <on the coast of|at the southern tip of> {place}, "
        "remembered chiefly for the siege that ended its independence."
    ),
    paragraphs=[
        [
            stated(
                "The town received its charter in {a}.",
                "The charter of {it} dates from {a}.",
                span(1412, 1488),
            ),
            paired(
                "Its great wall was begun in {a} and took [{b} years|many years] to finish.",
                "The great wall was completed in {x}.",
                "a + b",
                span(1502, 1548),
                span(13, 39),
            ),
            named(
                "The main entrance, the {name} Gate, was faced with {s}.",
                "The {name} Gate was faced with {g}.",
                MATERIALS,
            ),
            named(
                "The richest firm, the House of {name}, dealt only in {s}.",
                "The House of {name} was in the {g} trade.",
                CROPS,
            ),
            projected(
                "Foreign ships paid a toll of {a} crowns a call[, and local ships exactly half as"
                " much|, and local ships were favoured in various ways].",
                "A local ship calling {b} times would have paid {x} crowns in tolls.",
                "a / 2 * b",
                span(14, 38, 2),
                span(3, 9),
            ),
            paired(
                "A census on the eve of the war counted {a} households, [{b} per cent|a good "
                "many] of which lived by fishing.",
                "At the census, {x} households lived by fishing.",
                "a * b / 100",
                span(1200, 2800, 100),
                span(12, 38),
            ),
            argued(
                "Seats on the council were [open only to|mostly held by] men born within the "
                "walls, and the harbour master had been born at sea.",
                "The harbour master's birthplace would have barred him from the council.",
                "a birth at sea is not a birth within the walls",
            ),
            stated(
                "Visitors described a crowded, prosperous place of steep lanes and tall "
                "warehouses, where every house was required by law to keep a barrel of water "
                "beside its door against fire.",
                "The law obliged each house to have water ready in case of fire.",
            ),
        ],
        [
            stated(
                "War came in {a}, when Duke {person} <laid claim to|demanded> the port's revenues.",
                "Duke {person} sought the revenues of the port in {a}.",
                span(1641, 1689),
            ),
            paired(
                "He brought {a} foot soldiers and [{b} horsemen|a smaller body of horsemen].",
                "The duke's foot and horse numbered {x} men together.",
                "a + b",
                span(4200, 7800, 100),
                span(650, 1450, 50),
            ),
            named(
                "His engineer, {name}, had been born and raised in {s}.",
                "The engineer {name} grew up in what is now {g}.",
                CITIES,
            ),
            named(
                "The army felled the {s} of {name} Wood to build its camp.",
                "The besiegers cut down {g} in {name} Wood.",
                TREES,
            ),
            paired(
                "The defenders held {a} towers, each mounting [{b}|several] cannon.",
                "The towers mounted {x} cannon in all.",
                "a * b",
                span(11, 19),
                span(3, 7),
            ),
            projected(
                "Their granary held {a} sacks, [which were issued at a fixed {b} a day and never "
                "replenished|of which {b} were issued on the first day, before rations were "
                "changed].",
                "The granary would have been empty after {x} days.",
                "a / b",
                span(3600, 9600, 600),
                span(20, 60, 10),
            ),
            argued(
                "The harbour channel was {a} feet deep at the highest tide, and the duke's "
                "flagship [needed {b} feet of water to float|was {b} feet wide and never entered "
                "it].",
                "The flagship would have run aground in the harbour channel.",
                "it needed {b} feet and had at most {a}",
                span(9, 14),
                span(19, 24),
            ),
            stated(
                "Both sides expected the affair to be over by harvest, and for the first month "
                "the townspeople went on holding their market in full view of the enemy lines.",
                "The market stayed open during the first month of the siege.",
            ),
        ],
        [
            stated(
                "The defence was led by a widow who owned the town's ropeworks.",
                "The owner of the ropeworks commanded the defenders.",
            ),
            named(
                "Her best troops, the {name} Company, marched to the sound of {s}.",
                "The {name} Company marched to {g} instruments.",
                INSTRUMENTS,
            ),
            paired(
                "The bombardment lasted {a} weeks and was followed at once by a truce of [{b} "
                "days|some days].",
                "Bombardment and truce together lasted {x} days.",
                "a * 7 + b",
                span(3, 7),
                span(4, 13),
            ),
            argued(
                "During the truce the duke's mercenaries, who had not been paid, marched away[; "
                "their captain wrote that they would gladly have stayed for their wages|; fever "
                "had also broken out in their camp, and their captain left no account].",
                "Lack of pay was the reason that the mercenaries left.",
                "they were unpaid, and would have stayed if paid",
            ),
            named(
                "A messenger named {name}, a {s} by trade, slipped out to seek help.",
                "The messenger {name} made a living by working {g}.",
                TRADES,
            ),
            projected(
                "A relief force gathered {a} miles away [and could march {b} miles a day on any "
                "road|and had {b} wagons], but it never set out.",
                "The relief force could have reached the town in {x} days.",
                "a / b",
                span(96, 240, 12),
                span(8, 16),
            ),
            argued(
                "The east bastion collapsed one night after heavy rain[; it was found that "
                "sappers had burned away its props, and that the rain had done it no harm|; "
                "sappers had been seen near it, but the ruins were never examined].",
                "The east bastion would have stood that night but for the sappers.",
                "the props were burned, and the other cause is ruled out",
            ),
            stated(
                "As the summer wore on, the defenders melted down the church bells for shot, and "
                "the children were paid in honey for every enemy cannonball that they brought in.",
                "Children who collected enemy cannonballs were rewarded with honey.",
            ),
        ],
        [
            stated(
                "The town surrendered on {a} October, and its seal was thrown into the sea.",
                "{it} gave in on {a} October.",
                span(3, 28),
            ),
            named(
                "The terms, known as the {name} Articles, were drawn up in {s}.",
                "The {name} Articles were written in a {g} language.",
                LANGUAGES,
            ),
            paired(
                "The victor imposed an indemnity of {a} crowns, payable in [{b} equal|yearly] "
                "instalments.",
                "Each instalment of the indemnity came to {x} crowns.",
                "a / b",
                span(24000, 72000, 6000),
                span(4, 12),
            ),
            paired(
                "Of the port's {a} merchant ships, [{b}|the largest] were confiscated and the "
                "rest left to their owners.",
                "The owners were left with {x} merchant ships.",
                "a - b",
                span(61, 97),
                span(14, 29),
            ),
            paired(
                "The duke also took {a} hostages from each of the [{b} guilds|guilds].",
                "The guilds gave up {x} hostages altogether.",
                "a * b",
                span(3, 6),
                span(11, 19),
            ),
            argued(
                "[Every citizen who had borne arms was banished|Some citizens who had borne arms "
                "were banished], and the town clerk had fought on the walls throughout.",
                "The town clerk must have been banished after the siege.",
                "to fight on the walls is to bear arms",
            ),
            named(
                "The only surviving diary of the siege is now in the {name} Library in {s}.",
                "The {name} Library keeps a diary of the siege in {g}.",
                CITIES,
            ),
            stated(
                "Little of the old town can be seen today, but its people still mark the "
                "anniversary by putting out every lamp on the waterfront for {a} minutes after "
                "sunset.",
                "On the anniversary the waterfront goes dark for {a} minutes.",
                span(10, 40, 5),
            ),
        ],
    ],
    real_facts=[
        "Constantinople fell to the Ottomans in 1453.",
        "Gunpowder was invented in China.",
        "The Peace of Westphalia was concluded in 1648.",
        "Venice was for centuries a maritime republic.",
        "The Hanseatic League was an association of trading towns in northern Europe.",
        "A trebuchet is a siege engine that hurls projectiles.",
        "The Spanish Armada sailed against England in 1588.",
        "Scurvy, once common among sailors, is caused by a lack of vitamin C.",
    ],
)
