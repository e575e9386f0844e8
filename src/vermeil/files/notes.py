"""What happened to the user's data, summed over a whole run and said once."""

from collections import Counter

from vermeil.feedback import count_noun, log


class DataNotes:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], str] = {}
        self.schemes: set[str] = set()  # the tag schemes that were met
        self.invalid_tags = 0

    def add(self, message: str, noun: str, count: int = 1, first: str = "") -> None:
        """`message` has `{}` where the count and the noun go. `first` points to an example."""
        if count:
            self._counts[message, noun] += int(count)
            self._first.setdefault((message, noun), first)

    def rows(self) -> list[tuple[str, str, int, str]]:
        """The arguments with which `add` would make the same messages again."""
        return [(*key, count, self._first[key]) for key, count in self._counts.items()]

    def messages(self) -> list[str]:
        return [
            message.replace("{}", count_noun(count, noun), 1)
            + (f" (first: {first})." if (first := self._first[message, noun]) else ".")
            for (message, noun), count in self._counts.items()
        ]

    def report(self, place: str = "") -> None:
        for message in self.messages():
            log.warning(f"{place}: {message}" if place else message)
