"""The kinds of run. Each has the modules runs, tables and figures; see `track.py`."""
