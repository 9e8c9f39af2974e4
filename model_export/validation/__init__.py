"""Screens a laboratory's archive, and holds the results against its diagnoses."""
