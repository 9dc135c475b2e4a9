"""Simulated policies that several tasks share."""
