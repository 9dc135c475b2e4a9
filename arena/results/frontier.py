"""A sweep's outcomes against cost: the unit of cost, and the cells on the Pareto frontier."""

from collections.abc import Sequence
from typing import NamedTuple

from arena.formatting import dollars
from arena.results.effects import Grid
from arena.results.sweep import ScoredCell
from scoring.stats.estimates import Score


class CostAxis(NamedTuple):
    in_dollars: bool
    is_estimated: bool

    @property
    def unit(self) -> str:
        return "dollars" if self.in_dollars else "tokens"

    def of(self, grid: Grid, cell: ScoredCell) -> float:
        cost = cell.cost(grid.task.name, grid.agent)
        return cost.dollars or 0.0 if self.in_dollars else cost.tokens

    def text(self, amount: float) -> str:
        return dollars(amount) if self.in_dollars else f"{'~' * self.is_estimated}{amount:,.0f}"


def cost_axis(grids: Sequence[Grid]) -> CostAxis:
    """Dollars, unless some cell has no price or all are free."""
    costs = [cell.cost(grid.task.name, grid.agent) for grid in grids for cell in grid.cells]
    amounts = [cost.dollars for cost in costs]
    return CostAxis(None not in amounts and any(amounts), any(c.is_estimated for c in costs))


class CostPoint(NamedTuple):
    grid: Grid
    cell: ScoredCell
    cost: float
    score: Score
    is_on_frontier: bool = False


def cost_points(grids: Sequence[Grid], metric: str, axis: CostAxis) -> list[CostPoint]:
    """A cell is on the frontier if no other is as good and as cheap, and better in one of those.

    A cell that has yet to run some of the items takes no part.
    """
    points = [
        CostPoint(grid, cell, axis.of(grid, cell), score)
        for grid in grids
        for most in [max(len(grid.items(cell)) for cell in grid.cells)]
        for cell in grid.cells
        if len(grid.items(cell)) == most or not cell.board.unfinished
        if (score := grid.score(cell, metric)).value is not None
    ]
    losses = [grids[0].task.report.loss(metric, point.score.value or 0) for point in points]
    # A few tokens less must not put a worse cell on the frontier.
    costs = (float(f"{point.cost:.3g}") for point in points)
    places = [(cost, loss) for cost, loss in zip(costs, losses, strict=True) if loss is not None]
    beaten = [any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in places) for a in places]
    marked = zip(points, beaten, strict=False)
    return [point._replace(is_on_frontier=not is_beaten) for point, is_beaten in marked] or points
