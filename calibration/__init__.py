"""Makes one microscope and one clinic comparable to the training data. Arrays in, arrays out."""
