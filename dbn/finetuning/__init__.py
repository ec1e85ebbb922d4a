"""From pretrained layers to a network that predicts."""
