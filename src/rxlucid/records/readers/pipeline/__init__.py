"""What every importer shares: from a source's rows to a cohort, with an account of each row."""
