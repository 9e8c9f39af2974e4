"""Loaders for the published sets, folders per class and label tables."""
