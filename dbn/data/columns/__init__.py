"""Reading a user's table, and encoding its columns."""
