"""The files that a ResNet's run leaves in a result folder, beside its record."""

NETWORK, FEATURES = "networks/{id}.safetensors", "features/{id}.npz"
CHECKPOINT = "checkpoints/{id}.safetensors"
