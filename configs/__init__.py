"""The recipe schema, the shipped recipes and the demo dump."""
