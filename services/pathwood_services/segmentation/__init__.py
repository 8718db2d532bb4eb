"""Scribble segmentation: random forests that learn from strokes, in 2-D and 3-D."""
