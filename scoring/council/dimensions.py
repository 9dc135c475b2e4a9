"""The group's accuracy on each dimension of awareness, where its items have one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from scoring.council.episodes import DISCUSS, SOLO, Councils
from scoring.stats.differences import paired_difference
from scoring.stats.estimates import Metric, mean, share


def by_dimension(councils: Councils, domains: Mapping[str, str]) -> Iterator[Metric]:
    """`domains` are by item."""
    solo, final = councils.arm(SOLO), councils.arm(DISCUSS)
    after, before = final.vote(among=solo), solo.vote(among=final)
    for domain in sorted(set(domains.values())):
        inside = np.array([domains.get(item) == domain for item in councils.item])
        why = f"no {domain} item was voted on"
        for name, credit in (("vote_accuracy", solo.vote()), ("final_accuracy", final.vote())):
            voted = inside & ~np.isnan(credit)
            plain = share(f"{name}[domain={domain}]", voted, voted, why)
            yield replace(plain, statistic=mean(credit, voted))
        name = f"deliberation_gain[domain={domain}]"
        yield paired_difference(name, after, before, inside & ~np.isnan(after), why, floor=0.0)
