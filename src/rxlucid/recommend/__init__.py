"""Medication recommendation: models, training, reasons and metrics."""
