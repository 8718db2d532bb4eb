"""The services, one folder each. They talk through the contracts and never import each other."""
