"""Tables, plots and pages for people to read. Nothing here knows what they are about."""
