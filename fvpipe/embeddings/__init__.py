"""Class embeddings (sections 3.2, 4 and 5.2): a module for each source, and two wrappers."""
