"""The `dbn` command. Modules import the library only once a command runs."""
