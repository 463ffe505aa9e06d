"""From phrases to a Dosage, with every check that can stop a direction."""
