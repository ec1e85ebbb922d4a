"""Bundled data, its credits and the catalogue of named data sets."""
