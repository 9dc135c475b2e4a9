"""Reading a question from start to end, with nothing skipped."""

import re


class UnsolvableError(Exception):
    """The question has unknown wording, contradicts itself or lacks a single answer."""


def require(condition, complaint):
    if not condition:
        raise UnsolvableError(complaint)


class Reader:
    def __init__(self, question):
        self.question = question
        self.position = 0

    def accept(self, pattern):
        """Consume the next sentence if it matches, and return the match or None."""
        match = re.compile(rf"(?:{pattern})(?:\s|\Z)").match(self.question, self.position)
        if match:
            self.position = match.end()
        return match

    def accept_text(self, text):
        return self.accept(re.escape(text))

    def accept_all(self, pattern):
        return [match.groups() for match in iter(lambda: self.accept(pattern), None)]

    def expect(self, pattern):
        match = self.accept(pattern)
        require(match, self.unknown_wording())
        return match.groups()

    def expect_text(self, text):
        self.expect(re.escape(text))

    def expect_last(self, pattern):
        groups = self.expect(pattern)
        require(self.position == len(self.question), self.unknown_wording())
        return groups

    def unknown_wording(self):
        return f"unknown wording: {self.question[self.position : self.position + 100]!r}"
