"""What each command does: call the library, and print."""
