"""One module for each file format. Readers give a `Source`; writers take a `DiskArray`."""
