"""Small tables of facts. README.md gives their sources."""
