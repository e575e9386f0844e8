"""The sizes past which input is refused. Each is far above real use."""

MAX_LINE_CHARACTERS = 50_000_000  # characters
MAX_DOCUMENT_CHARACTERS = 50_000_000  # characters
MAX_WHOLE_FILE_SIZE = 500_000_000  # characters or bytes, in formats that cannot be streamed
MAX_MARKUP_CHARACTERS = 100_000_000  # one document as it is stored: tags, brackets and all
MAX_TREE_DEPTH = 256  # as libxml2 allows in XML
MAX_COLUMNS = 2_000
MAX_UNPACKED_BYTES = 20_000_000_000  # bytes in an archive
MAX_ARCHIVE_MEMBERS = 1_000_000
_MAX_EXPANSION = 200  # unpacked bytes for each packed byte, which stops a zip bomb
_MIN_UNPACKED_LIMIT = 100_000_000  # bytes that even the smallest archive may unpack to


def max_unpacked_bytes(packed: int) -> int:
    """Return how many bytes an archive or workbook of `packed` bytes may unpack to."""
    return min(MAX_UNPACKED_BYTES, max(_MIN_UNPACKED_LIMIT, _MAX_EXPANSION * packed))
