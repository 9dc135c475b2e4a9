"""What is asked: items, prompts, conditions and grading.

A module or package here that defines `TASK` is a task.
"""
