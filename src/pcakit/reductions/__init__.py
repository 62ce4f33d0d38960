"""What a pass over the rows computes: column statistics, cross-products, block products."""
