"""Trains and measures the screener: detector, outliner, small CNN and second look."""
