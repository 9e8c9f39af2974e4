"""Adapts."""

def adapt(*a):
    raise NotImplementedError
