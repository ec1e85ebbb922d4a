"""The named data sets and their original files."""
