"""What can be done with stored runs: compare, gate, validate, export and build rewards."""
