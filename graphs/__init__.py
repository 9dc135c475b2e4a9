"""The LangGraph state machines, the records that they leave, and the reply reader."""
