"""A fitted model as a SQL statement."""
