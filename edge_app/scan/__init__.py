"""The whole slide as one picture: where its views lie, their pixels, and the way back to a cell."""
