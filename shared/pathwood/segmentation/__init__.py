"""The client's side of scribble segmentation."""
