"""The HTTP service: a web page, a REST API and CDS Hooks over the public functions."""
