"""Readers of the terminologies that a site can add, one a format."""
