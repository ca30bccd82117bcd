"""Stated limits. Reading stops where input passes one of them."""

MAX_ROWS = 50_000_000
"""Rows that one site loads for a job, if its memory holds them. Prediction streams, and has no limit."""

MAX_COLUMNS = 2_000
MAX_CLASSES = 250
MAX_SITES = 1_000

MAX_LINE_BYTES = 2 * 2**20

MAX_RECORD_BYTES = 512 * 2**20
"""One message, summary or model, unpacked."""
