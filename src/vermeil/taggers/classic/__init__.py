"""The classic chunkers of the silver-standard paper, and the POS taggers that they read."""
