"""What leaves the device: reports, tables, FHIR and the USB stick."""
