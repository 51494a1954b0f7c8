"""The order of the steps, the runners, and the Prefect flows."""
