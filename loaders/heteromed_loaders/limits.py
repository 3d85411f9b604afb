"""What one input may hold. Real exports stay far below these; beyond them a file is refused before it fills memory."""

LINE_BYTES = 16 << 20
COLUMNS = 10_000
# From the first cell of each sheet to its furthest. A workbook is read in memory.
WORKBOOK_CELLS = 30_000_000
# Of an id or a code.
TEXT_BYTES = 2000
# Distinct codes.
EVENTS_OF_A_STAY = 100_000
MAPPING_BYTES = 1 << 20
# A compressed file may unpack to this many bytes, or to this many times its own size if that is more.
UNPACKED_BYTES = 1 << 30
UNPACKED_RATIO = 200
