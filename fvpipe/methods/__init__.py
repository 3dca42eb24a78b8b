"""A file for each method (sections 3 and 5), and the wrappers that take any of them."""
