"""What can be done with stored runs: compare, gate, validate, export and build rewards."""

MOST_RATINGS = 101
"""In a table of trials. It is here so that `arena --help` need not import the readers."""
