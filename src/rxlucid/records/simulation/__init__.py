"""Simulated cohorts with real codes and drug names, in which the cause of each drug is known."""
