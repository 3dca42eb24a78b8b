"""Results -> tables, figures and the page."""
