"""Term lists and regular expressions: reading them, matching them, and applying them as rules."""
