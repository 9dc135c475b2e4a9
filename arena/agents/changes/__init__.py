"""Detect that the code or inputs of a user's agent or task have changed."""
