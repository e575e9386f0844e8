"""The default merge method, which models the annotators and the text."""
