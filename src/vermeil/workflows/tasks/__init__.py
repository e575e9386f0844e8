"""Sends a selection to an annotation tool as tasks, and turns the answers into layers."""
