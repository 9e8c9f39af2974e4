"""One module per method. Each only fits the parameters of steps that the device runs."""
