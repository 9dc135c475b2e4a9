"""Score a stored run, and put its scores into words."""
