"""An invented festival at which debts are forgiven."""

from tasks.metaloop.source_monitoring.outline import (
    CITIES,
    CROPS,
    HUNTERS,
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
    title="The feast of {it}",
    opening=(
        "The feast of {it} is an autumn custom of the {place} valley, at which neighbours"
        " <forgive|cancel> one another's small debts."
    ),
    paragraphs=[
        [
            stated(
                "It was first recorded in {a} by a travelling doctor named {person}.",
                "The earliest record of the feast was made by a doctor, {person}.",
                span(1711, 1788),
            ),
            named(
                "The fullest early account, the {name} Chronicle, is written in {s}.",
                "The {name} Chronicle is written in a {g} language.",
                LANGUAGES,
            ),
            paired(
                "The custom was banned in {a} and restored [{b} years later|long afterwards].",
                "The custom was restored in {x}.",
                "a + b",
                span(1812, 1848),
                span(23, 47),
            ),
            argued(
                "The governor who banned it was himself a moneylender[, and he admitted in a "
                "letter that he had acted to protect his loans|, and also a strict churchman, but"
                " he never gave his reasons].",
                "The governor banned the feast out of financial self-interest.",
                "a lender who protects his loans acts for his own money",
            ),
            paired(
                "Today it is kept in {a} villages of the upper valley and [{b}|a handful] of the "
                "lower.",
                "The feast is kept in {x} villages of the upper and lower valley together.",
                "a + b",
                span(17, 38),
                span(4, 8),
            ),
            stated(
                "According to legend the feast began after a flood swept away the valley's account "
                "books, when the inhabitants found that they got on better without them and "
                "resolved to repeat the experience.",
                "Legend traces the feast to the loss of account books in a flood.",
            ),
        ],
        [
            stated(
                "On the first morning, every debtor ties a <blue|bright blue> cord to the "
                "creditor's door.",
                "Debtors mark their creditors' doors with blue cord.",
            ),
            projected(
                "Each knot in a cord stands for {a} crowns[, and each bead for as much as 3 "
                "knots|, and beads are added for larger sums].",
                "A cord with {b} beads and no knots would stand for {x} crowns.",
                "a * 3 * b",
                span(5, 25, 5),
                span(4, 8),
            ),
            argued(
                "[No debt above {a} crowns may be forgiven at the feast|Most debts forgiven at "
                "the feast are below {a} crowns], and the miller owes the innkeeper a single debt"
                " of {b}.",
                "The miller's debt would be too large to be forgiven at the feast.",
                "{b} is above the limit of {a}",
                span(700, 900, 50),
                span(1100, 1600, 50),
            ),
            named(
                "The cords are gathered in the {name} Bowl, which is made of {s}.",
                "The {name} Bowl is made of {g}.",
                MATERIALS,
            ),
            named(
                "The cords are burned at dusk, while the {name} Air is played on {s}.",
                "The {name} Air is played on {g} instruments.",
                INSTRUMENTS,
            ),
            paired(
                "A procession then forms, in {a} rows of [{b} walkers each|unequal length].",
                "The procession is made up of {x} walkers.",
                "a * b",
                span(14, 32),
                span(4, 8),
            ),
            named(
                "The leaders, the {name} Dancers, are masked as {s}.",
                "The {name} Dancers are masked as {g}.",
                HUNTERS,
            ),
            named(
                "The route ends among the {s} of {name} Grove.",
                "The procession ends among {g} in {name} Grove.",
                TREES,
            ),
            stated(
                "Shops stay shut for the whole day, and it is thought very bad manners to be seen"
                " counting anything, so that even the church clock is stopped until the next "
                "morning.",
                "The church clock does not run on the day of the feast.",
            ),
        ],
        [
            stated(
                "The evening meal is eaten in silence until the youngest guest speaks.",
                "It falls to the youngest guest to break the silence at the meal.",
            ),
            argued(
                "The host [must always be|is often] someone who has married into the valley, and "
                "the present schoolmaster has never married.",
                "The schoolmaster would not be allowed to act as host.",
                "one who has never married has not married into the valley",
            ),
            paired(
                "The host bakes {a} loaves, which are shared [equally among {b} tables|among the "
                "tables according to need].",
                "Each table receives {x} loaves.",
                "a / b",
                span(72, 216, 12),
                span(6, 18),
            ),
            named(
                "The last course, {name} Pudding, is made with {s}.",
                "{name} Pudding is made with a kind of {g}.",
                CROPS,
            ),
            projected(
                "A barrel of cider serves {a} adults[, or twice as many of the elders, who take "
                "half measures|, and the elders drink from a cask of their own].",
                "A supply of {b} barrels of cider would serve {x} elders.",
                "a * 2 * b",
                span(30, 60, 5),
                span(3, 7),
            ),
            argued(
                "[Whenever it rains, the meal is moved into a barn|In some wet years the meal has"
                " been moved into a barn], and last year it poured throughout the feast.",
                "Last year's meal must have been eaten in a barn.",
                "to pour is to rain, and rain moves the meal",
            ),
            paired(
                "The feast is followed by {a} weeks in which nobody may lend, and then by [{b} "
                "days|a few days] in which nobody may bargain.",
                "The bans on lending and bargaining last {x} days altogether.",
                "a * 7 + b",
                span(3, 7),
                span(2, 6),
            ),
            stated(
                "Former debtors and creditors are seated side by side and share a single plate, "
                "which they break on the doorstep when they leave, each taking one of the pieces "
                "home.",
                "A debtor and a creditor eat from the same plate at the meal.",
            ),
        ],
        [
            stated(
                "Anyone who mentions a forgiven debt must sweep the village square for {a} days.",
                "The penalty for bringing up a forgiven debt is to sweep the square.",
                span(3, 12),
            ),
            named(
                "Disputes go to an arbiter, at present a {s} named {name}.",
                "The arbiter {name} makes a living by working {g}.",
                TRADES,
            ),
            paired(
                "Last year {a} debts were presented; [{b}|some] were refused and all the others "
                "forgiven.",
                "Last year {x} debts were forgiven.",
                "a - b",
                span(410, 880, 10),
                span(23, 79),
            ),
            paired(
                "In a survey of {a} residents, [{b} per cent|most] said that they had taken part.",
                "In the survey, {x} residents said that they had taken part.",
                "a * b / 100",
                span(400, 1200, 100),
                span(56, 88),
            ),
            argued(
                "Villages that keep the feast see fewer lawsuits[; a study that ruled out every "
                "other difference between the villages found the same gap|; they are also smaller"
                " and more remote than the others].",
                "Keeping the feast reduces the number of lawsuits in a village.",
                "the gap remains when no other difference can explain it",
            ),
            projected(
                "The feast now draws {a} visitors, [a figure that grows by a steady {b} a "
                "year|{b} more than last year, though the figure swings widely].",
                "In {c} years the feast should draw {x} visitors.",
                "a + b * c",
                span(1500, 3900, 100),
                span(60, 180, 20),
                span(3, 8),
            ),
            named(
                "Emigrants hold a version of their own at the {name} Club in {s}.",
                "The {name} Club holds a version of the feast in {g}.",
                CITIES,
            ),
            paired(
                "A commemorative stamp was issued in {a} and withdrawn [after {b} years|when "
                "postal rates changed].",
                "The commemorative stamp was withdrawn in {x}.",
                "a + b",
                span(1961, 1988),
                span(3, 12),
            ),
            stated(
                "The custom has no force in law, and the banks have never taken any notice of it,"
                " yet older residents still reckon their ages by the number of feasts they have "
                "seen.",
                "The feast is not legally binding.",
            ),
        ],
    ],
    real_facts=[
        "Thanksgiving in the United States falls in November.",
        "Diwali is known as a festival of lights.",
        "The Inca kept records on knotted cords.",
        "Cider is made by fermenting apple juice.",
        "The Oktoberfest is held in Munich.",
        "The Day of the Dead is widely celebrated in Mexico.",
        "Saturnalia was a festival of ancient Rome.",
        "Muslims fast from dawn to sunset during Ramadan.",
    ],
)
