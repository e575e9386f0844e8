"""The linear-chain CRF, which is the default tagger, and its training."""
