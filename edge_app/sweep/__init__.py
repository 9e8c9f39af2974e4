"""From any source of frames to a slide."""
