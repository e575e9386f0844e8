"""Divides text into tokens and sentences, by conventions that are learnt from the gold."""
