"""The model bundle and the arithmetic that runs it. Knows only arrays."""
