"""Inference over tag sequences, and the conversion of tags and probabilities to spans."""
