"""Keys, the plan, workers and the work folder. It knows nothing of images or classes."""
