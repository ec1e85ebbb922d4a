"""From the rows of a log to windows. docs/guides/series.md has the rules."""
