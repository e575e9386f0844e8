"""Notes on what happened to the user's data, which are added up and reported once."""

from collections import Counter

from vermeil.feedback import count_noun, log


class DataNotes:
    """Counts events such as skipped spans, and keeps the first place of each kind."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}
        self.schemes: set[str] = set()  # the tag schemes that were met
        self.invalid_tags = 0

    def add(self, message: str, noun: str, count: int = 1, first: str = "") -> None:
        """Count an event at the place `first`. The count and `noun` replace `{}` in `message`."""
        if count:
            self._counts[message, noun] += int(count)
            self._first.setdefault((message, noun), first)

    def rows(self) -> list[tuple[str, str, int, str]]:
        """Return the arguments with which `add` would make the same messages again."""
        return [(*key, count, self._first[key]) for key, count in self._counts.items()]

    def messages(self) -> list[str]:
        """Return one sentence for each kind of event."""
        sentences = []
        for message, noun, count, first in self.rows():
            sentence = message.replace("{}", count_noun(count, noun), 1)
            sentences.append(f"{sentence} (first: {first})." if first else f"{sentence}.")
        return sentences

    def report(self, place: str = "") -> None:
        """Log each message as a warning, after `place` if one is given."""
        for message in self.messages():
            log.warning(f"{place}: {message}" if place else message)
