"""What a run may choose from, and its choice. Only validation scores are ever compared."""
