"""One layer: the RBM, its pretraining and, in `inference/`, its probabilities."""
