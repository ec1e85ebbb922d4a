"""A reader for each format. It takes a `TableFile`, and yields its table, whole or in pieces."""
