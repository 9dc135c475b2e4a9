"""A second solver for each generated family, written from the questions' text alone.

They share no code with the generators, so that a mistake there is not repeated here.
"""

from . import constraints, quantities, steps

SOLVERS = {
    "arithmetic": steps.solve_arithmetic,
    "logic": constraints.solve_logic,
    "programs": steps.solve_program,
    "paths": quantities.solve_paths,
    "probability": quantities.solve_probability,
    "calendar": steps.solve_calendar,
    "tracking": steps.solve_tracking,
    "ordering": constraints.solve_ordering,
}
