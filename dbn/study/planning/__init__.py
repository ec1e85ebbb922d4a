"""From a request to a grid of runs, with their rows."""
