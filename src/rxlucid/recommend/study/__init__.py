"""The comparative study of the PREMIER paper, section 4, on any cohort."""
