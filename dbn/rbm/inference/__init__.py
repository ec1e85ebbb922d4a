"""An RBM as a probability distribution, on the back ends' primitives."""
