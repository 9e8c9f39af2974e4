"""Models that come by stick: their signature, the device's checks, and going back."""
