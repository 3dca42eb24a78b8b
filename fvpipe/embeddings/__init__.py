"""Class embeddings (sections 3.2, 4 and 5.2). Arrays in, arrays out; rows are classes."""
