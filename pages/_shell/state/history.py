"""Immutable undo and redo stacks."""

from dataclasses import dataclass

from knn_core import limits
from knn_core.config.inputs import AnalysisInputs
from knn_core.tasks.result_log import ResultLog


@dataclass(frozen=True)
class HistoryEntry:
    inputs: AnalysisInputs
    log: ResultLog
    autosave_id: str


@dataclass(frozen=True)
class History:
    """Both stacks are in chronological order."""

    undo_stack: tuple[HistoryEntry, ...] = ()
    redo_stack: tuple[HistoryEntry, ...] = ()

    def push_entry(self, entry: HistoryEntry) -> History:
        """Return a history with `entry` on top of the undo stack and an empty redo stack.

        The oldest entries are dropped to stay within `limits.UNDO_STEPS` and `limits.UNDO_BYTES`.
        """
        retained_entries = [entry]
        bytes_by_source_id = {id(entry.inputs.source): entry.inputs.source.size}
        for older_entry in reversed(self.undo_stack[1 - limits.UNDO_STEPS :]):
            source = older_entry.inputs.source
            if id(source) not in bytes_by_source_id:
                bytes_by_source_id[id(source)] = source.size
                if sum(bytes_by_source_id.values()) > limits.UNDO_BYTES:
                    break
            retained_entries.append(older_entry)
        return History(tuple(reversed(retained_entries)))

    def pop_undo(self, current_entry: HistoryEntry) -> tuple[HistoryEntry, History]:
        """Return the previous entry, and a history with `current_entry` on the redo stack."""
        return self.undo_stack[-1], History(self.undo_stack[:-1], (current_entry, *self.redo_stack))

    def pop_redo(self, current_entry: HistoryEntry) -> tuple[HistoryEntry, History]:
        """Return the next entry, and a history with `current_entry` on the undo stack."""
        return self.redo_stack[0], History((*self.undo_stack, current_entry), self.redo_stack[1:])
