"""Manifests and readers that give one Dataset type; downloads; the generated sets."""
