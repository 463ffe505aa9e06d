"""Drug names, classes, interactions and allergies."""
