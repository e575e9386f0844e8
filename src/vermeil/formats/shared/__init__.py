"""The helpers that several formats share."""
