"""The templates, styles, scripts and translations of the operator's page and the review page."""
