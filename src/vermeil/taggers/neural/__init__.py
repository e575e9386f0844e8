"""The tagger that uses a transformer encoder. PyTorch is imported only when it is needed."""
