"""What each command takes. Nothing here imports NumPy, so that --help is quick."""
