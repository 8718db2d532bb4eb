"""Collections, items, encoding, search, and the pool that rankers learn on."""
