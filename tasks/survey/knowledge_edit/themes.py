"""What a world is about. The wording is model-written, and frozen: stored runs resume from it."""

from typing import NamedTuple


class Theme(NamedTuple):
    """In the templates, `s` is a subject, `v` its value, and `c` what follows from that value."""

    fact: str
    question: str
    paraphrase: str
    link: str
    inference: str
    values: str
    consequences: str


THEMES = (
    Theme(
        "the {s} ferry leaves from {v} Pier",
        "which pier does the {s} ferry leave from?",
        "where should a passenger go to board the boat called {s}?",
        "{v} Pier is served by the {c} tram",
        "which tram takes a passenger to the {s} ferry?",
        "Anchor Beacon Customs Granary Herring Lantern",
        "amber blue green purple silver yellow",
    ),
    Theme(
        "the {s} seminar meets in the {v} Room",
        "which room does the {s} seminar meet in?",
        "where should a student turn up for the class named {s}?",
        "the {v} Room is on the {c} floor",
        "which floor should a student go to for the {s} seminar?",
        "Birch Cedar Hazel Maple Rowan Willow",
        "first second third fourth fifth sixth",
    ),
    Theme(
        "orders for the {s} lamp ship from the {v} depot",
        "which depot do orders for the {s} lamp ship from?",
        "where does a parcel start out if it holds the light sold as {s}?",
        "the {v} depot sends everything by {c}",
        "how is an order for the {s} lamp carried?",
        "Airport Harbour Hillside Lakeside Moorland Ringroad",
        "barge bicycle drone lorry plane train",
    ),
    Theme(
        "the {s} service runs on the {v} cluster",
        "which cluster does the {s} service run on?",
        "which group of machines hosts the application named {s}?",
        "the {v} cluster stands in {c}",
        "in which city are the machines that run the {s} service?",
        "Atlas Comet Nebula Orbit Pulsar Zenith",
        "Dublin Lagos Lima Oslo Seoul Toronto",
    ),
    Theme(
        "the horse {s} grazes in the {v} field",
        "which field does the horse {s} graze in?",
        "where would a visitor find {s} out at pasture?",
        "the {v} field gets its water from a {c}",
        "where does the water come from in the place where {s} grazes?",
        "Barley Clover Foxglove Nettle Poppy Thistle",
        "borehole canal cistern pond spring stream",
    ),
    Theme(
        "rubbish in {s} Street is collected by the {v} crew",
        "which crew collects rubbish in {s} Street?",
        "who empties the bins of the people living along {s} Street?",
        "the {v} crew comes on {c}",
        "on which day is rubbish collected in {s} Street?",
        "Badger Falcon Heron Lynx Otter Raven",
        "Monday Tuesday Wednesday Thursday Friday Saturday",
    ),
    Theme(
        "the {s} tapestry hangs in the {v} Gallery",
        "which gallery does the {s} tapestry hang in?",
        "where can a visitor see the woven piece known as {s}?",
        "the {v} Gallery is reached by the {c} staircase",
        "which staircase leads to the {s} tapestry?",
        "Bishop Duchess Founder Mariner Merchant Pilgrim",
        "brick glass iron marble oak slate",
    ),
    Theme(
        "the {s} Inn serves {v} soup",
        "which soup does the {s} Inn serve?",
        "what would a guest get on ordering a bowl of something hot at the {s} Inn?",
        "the {v} soup always comes with {c}",
        "what comes with the soup at the {s} Inn?",
        "carrot leek lentil mushroom pumpkin tomato",
        "cheese crackers croutons dumplings flatbread rice",
    ),
    Theme(
        "the {s} account is handled by the {v} team",
        "which team handles the {s} account?",
        "who looks after the client called {s}?",
        "the {v} team writes its reports in {c}",
        "in which language are reports on the {s} account written?",
        "Cobalt Copper Nickel Platinum Titanium Zinc",
        "Dutch French German Korean Polish Spanish",
    ),
    Theme(
        "the {s} Choir rehearses in the {v} Hall",
        "which hall does the {s} Choir rehearse in?",
        "where do the singers of {s} get together to practise?",
        "the only instrument in the {v} Hall is its {c}",
        "which instrument is at hand where the {s} Choir rehearses?",
        "Bakers Coopers Drapers Masons Tanners Weavers",
        "accordion guitar harp marimba organ piano",
    ),
)
