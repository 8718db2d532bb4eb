"""Array code that several services share. It takes and returns arrays, and does no I/O."""
