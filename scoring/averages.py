"""The metric that is a mean over episodes."""

from scoring.estimates import Flags, Floats, Metric, mean


def average(
    name: str,
    values: Floats,
    among: Flags,
    if_undefined: str,
    *,
    floor: float | None = None,
    note: str | None = None,
) -> Metric:
    return Metric(
        name=name,
        statistic=mean(values, among),
        n=int(among.sum()),
        if_undefined=if_undefined,
        note=note,
        floor=floor,
    )
