"""Checkpoints: receipts of what a run read, sealing a model to them, and replaying, tracing and checking them."""
