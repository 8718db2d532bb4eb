"""Imaging data as instruments write it: any depth, channels, slices and time points."""
