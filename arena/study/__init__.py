"""`arena study`: people take the tasks' graphs in a browser."""
