"""The Python interface, and the portable model that `predict` and `search` use."""
