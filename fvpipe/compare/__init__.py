"""`fvpipe compare`: methods, features and options side by side, in the usual tables."""
