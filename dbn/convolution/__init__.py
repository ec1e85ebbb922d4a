"""Convolutional layers: an RBM learns from patches, and slides over images or signals."""
