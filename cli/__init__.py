"""The `dbn` command."""
