"""What people and other programs read: reports, tables, FHIR and the review page."""
