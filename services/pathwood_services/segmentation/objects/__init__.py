"""The objects in a mask: dropping small ones, parting those that touch, measuring and drawing.

Masks are (Z, Y, X), with Z == 1 for a flat image and 0 for no data. Regions are joined by faces.
Sizes and distances are physical, by a `spacing` of (z, y, x).
"""
