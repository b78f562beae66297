"""A learned prior as a SQL expression."""
