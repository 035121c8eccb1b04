"""All resource limits. Input that exceeds one is rejected before computation starts."""

MAX_FILE_BYTES = 500_000_000  # Applies to the uncompressed size of a workbook or Parquet file.
# Uncompressed size of a project file. Parsed numbers can be larger than their source text.
MAX_PROJECT_BYTES = 2_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000  # Rows x columns, both before and after categorical encoding.
MAX_SHEET_CELLS = 25_000_000  # Cells in the bounding box of a worksheet's values.
MAX_JSON_VALUES = 20_000_000  # Lower than MAX_CELLS: each value becomes a Python object.
MIN_ROWS = 10
MAX_CLASSES = 1_000
MAX_K = 1_000
MAX_CANDIDATES = 20_000
MAX_FOLDS = 20
MAX_FORMULA_LENGTH = 2_000
MAX_FORMULA_NODES = 100  # Each node takes one pass over the rows.
MAX_ADDED_COLUMNS = 100
MAX_LEVELS = 50  # Per categorical column. Less frequent levels are pooled into one.
MAX_LEARNING_ROWS = 20_000  # Sample size for fitting the learned distance.
MAX_LEARNED_FEATURES = 200  # Above this count, features are selected by univariate fit.

INDEX_BYTES = 1_500_000_000  # Process-wide cache budget for search indexes.
RESULT_BYTES = 300_000_000  # Process-wide cache budget for scores and other results.
TABLE_BYTES = 4_000_000_000  # Process-wide memory budget for files and tables.
IDLE_SECONDS = 4 * 3600  # Idle timeout after which a workspace is evicted.
MAX_WORKSPACES = 500  # Above this count, disconnected workspaces are evicted in LRU order.
UNDO_STEPS = 200
UNDO_BYTES = 600_000_000  # Per-tab budget for files in the undo stack. The newest is always kept.
AUTOSAVE_BYTES = 2_000_000_000  # Total disk budget. Autosaves are deleted in LRU order.
AUTOSAVE_ENTRIES = 20  # Maximum number of autosaves per visitor.
AUTOSAVE_DAYS = 30  # Retention period.

MAX_PINS = 8  # Also the limit on scenarios.
MAX_SWEEPS = 100  # Above this count, the oldest sweep is evicted from the sweep log.
