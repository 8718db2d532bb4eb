"""What a snapshot is made of: append-only columns of ids, vectors, tags and metadata."""
