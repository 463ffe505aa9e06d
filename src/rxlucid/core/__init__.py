"""Errors, files, tables and the terms that every other package uses."""
