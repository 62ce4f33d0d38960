"""From reductions to eigenvalues and axes. `solve` plans a route and follows it."""
