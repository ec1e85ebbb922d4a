"""SIMD vectors, packed matrices, products and threads. It knows nothing of RBMs."""
