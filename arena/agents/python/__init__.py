"""Agents that are the user's own Python: functions, LangChain runnables and LangGraphs."""
