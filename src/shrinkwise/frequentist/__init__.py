"""Methods judged by how they behave in repeated use: Neyman's construction, the bootstrap and risk studies."""
