"""Stacks of pretrained layers: the DBN, the classifier and the regressor."""
