"""Data sets, recipes, methods and the grid of each table, as TOML."""
