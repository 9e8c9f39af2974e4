"""A woman's case: her reviews, her history and her next step."""
