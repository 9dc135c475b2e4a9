"""Pure functions from transitions or arrays to scores."""
