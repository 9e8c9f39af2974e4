"""What comes back from the clinics, and what goes out to them: collect, calibrate and sign."""
