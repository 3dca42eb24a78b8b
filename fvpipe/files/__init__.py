"""Files: atomic writes, versioned HDF5 records, and tables as people save them."""
