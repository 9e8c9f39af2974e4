"""All that goes out and comes in by USB stick, model updates included."""
