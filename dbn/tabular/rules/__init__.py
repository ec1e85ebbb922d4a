"""What all training rows keep, and an RBM alone would keep only roughly."""
