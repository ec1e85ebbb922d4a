"""Training a grid, here or on a cluster."""
