"""The random forest: growing it, and walking it fast."""
