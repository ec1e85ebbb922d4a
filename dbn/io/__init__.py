"""How anything is written to a file and read back."""
