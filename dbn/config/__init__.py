"""The settings: their declarations, rules, recipes and what "auto" comes to."""
