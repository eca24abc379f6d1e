"""Limits on the input, all far above real use. Input beyond one is refused."""

MAX_LINE_BYTES = 1 << 20
MAX_ID_BYTES = 1024
MAX_PARTICIPANTS = 100_000  # of one message, or of one item in one window
MAX_WORKBOOK_BYTES = 512 << 20  # decompressed
MAX_WORKBOOK_CELLS = 30_000_000  # in the rectangle from A1 to a sheet's last cell
MAX_JSON_DOCUMENT_BYTES = 256 << 20
MAX_WEIGHT = 1e18
MAX_KINDS = 250  # distinct values of the label column
MAX_PAIRS = 40_000_000  # in one window of one graph: keeps it under the 2 GiB that Beam allows an element
MAX_WINDOWS = 100_000  # from a graph's first event to its last
MAX_SILENT_YEARS = 5
FIRST_YEAR, LAST_YEAR = 1700, 2200
