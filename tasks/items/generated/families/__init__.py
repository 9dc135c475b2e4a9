"""The families of generated questions."""

from tasks.items.generated.families.arithmetic import ARITHMETIC
from tasks.items.generated.families.calendar import CALENDAR
from tasks.items.generated.families.logic import LOGIC
from tasks.items.generated.families.ordering import ORDERING
from tasks.items.generated.families.paths import PATHS
from tasks.items.generated.families.probability import PROBABILITY
from tasks.items.generated.families.programs import PROGRAMS
from tasks.items.generated.families.tracking import TRACKING

FAMILIES = {
    family.name: family
    for family in (ARITHMETIC, CALENDAR, LOGIC, ORDERING, PATHS, PROBABILITY, PROGRAMS, TRACKING)
}
