"""Named data sets and their files."""
