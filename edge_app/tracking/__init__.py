"""Where a view lies: landmarks, alignment and the index of views."""
