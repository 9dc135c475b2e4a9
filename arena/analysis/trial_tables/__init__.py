"""Read and score a user's own table of trials."""

MOST_RATINGS = 101
