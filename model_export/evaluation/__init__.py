"""Measures with intervals, their plots, and the page that shows them."""
