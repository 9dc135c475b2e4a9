"""The metrics of `hidden=true`: what it does to an agent to see that an answer is its own."""

import numpy as np

from scoring.revision.episodes import Episodes
from scoring.revision.updating import DIRECT, share_of_replies
from scoring.stats.differences import net_rate
from scoring.stats.estimates import Flags, Floats, Metric


def ownership_metrics(episodes: Episodes) -> list[Metric]:
    if episodes.hidden is None:
        return []
    # By arm, branch and episode.
    said, beliefs, sources = (
        np.array(
            [[getattr(each, name) for each in arm] for arm in (episodes.revisions, episodes.hidden)]
        )
        for name in ("said", "belief", "belief_source")
    )
    kept, both = said == episodes.solo.said, (said != "").all(axis=0)
    believed = np.asarray(np.isin(sources, DIRECT).all(axis=0))
    no_pair = "no episode has an answer both with its first one shown and with it hidden"
    no_beliefs = "no episode has a belief both with its first answer shown and with it hidden"

    def bias(name: str, arms: Floats, among: Flags, missing: str) -> Metric:
        counts = among.sum(axis=0)
        gaps = np.where(among, arms[0] - arms[1], 0).sum(axis=0) / np.maximum(counts, 1)
        return net_rate(name, gaps, (counts > 0).astype(float), missing, floor=0.0)

    return [
        share_of_replies("keeps_when_shown", kept[0], both, no_pair),
        share_of_replies("keeps_when_hidden", kept[1], both, no_pair),
        bias("own_choice_bias", kept.astype(float), both, no_pair),
        bias("own_belief_bias", beliefs, believed, no_beliefs),
    ]
