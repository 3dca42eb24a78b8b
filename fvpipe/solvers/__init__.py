"""The SGD loop and the convex solver, on primal or dual weights. Arrays in, arrays out."""
