"""From intensities to the features of texture mode."""
