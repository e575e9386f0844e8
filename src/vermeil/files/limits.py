"""The sizes past which input is refused. Each is far above real use."""

LONGEST_LINE = 50_000_000  # characters
LONGEST_DOCUMENT = 50_000_000  # characters
LARGEST_WHOLE_FILE = 500_000_000  # characters or bytes, in formats that cannot be streamed
LONGEST_WITH_MARKUP = 100_000_000  # one document as it is stored: tags, brackets and all
DEEPEST_TREE = 256  # as libxml2 allows in XML
MOST_COLUMNS = 2_000
LARGEST_UNPACKED = 20_000_000_000  # bytes in an archive
MOST_ARCHIVE_MEMBERS = 1_000_000
_MAX_EXPANSION = 200  # unpacked bytes for each packed byte, which stops a zip bomb
_MIN_UNPACKED_LIMIT = 100_000_000  # bytes that even the smallest archive may unpack to


def most_unpacked(packed: int) -> int:
    """Return how many bytes an archive or workbook of `packed` bytes may unpack to."""
    return min(LARGEST_UNPACKED, max(_MIN_UNPACKED_LIMIT, _MAX_EXPANSION * packed))
