"""The features of object mode, and how it turns votes into whole regions."""
