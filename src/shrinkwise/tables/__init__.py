"""Tables as people save them: reading, writing and adding result columns."""
