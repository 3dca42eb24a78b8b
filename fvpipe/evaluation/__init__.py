"""Protocols, their splits, and measures of scores (sections 5.3 to 5.5)."""
