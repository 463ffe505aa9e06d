"""Patients, cohorts, clinical codes and where they come from."""
