"""The approximate index of a large collection."""
