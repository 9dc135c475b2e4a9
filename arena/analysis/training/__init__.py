"""From measuring to training: the reward of an episode, and files that a trainer reads."""
