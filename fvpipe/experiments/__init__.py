"""Protocols, model selection, metrics and the `train` stage."""
