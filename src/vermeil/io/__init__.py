"""Reading and writing corpora: from paths and Python values to batches, and back."""
