"""Generated from protos/pathwood/v1 by `make protos`."""
