"""Prescription directions: from text to a Dosage to a label."""
