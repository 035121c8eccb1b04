"""The `knn-lab` entry point. Each command is a module with `build_parser` and `run_command`."""

import sys
import warnings
from collections.abc import Sequence

from knn_core.cli import launch, predict, sweep
from knn_core.cli.streams import check_stream
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_error
from knn_core.runtime.errors import AnalysisWarning, InputError

_COMMANDS = {"sweep": sweep, "predict": predict}
_EXIT_INPUT_ERROR = 2
_EXIT_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (default: `sys.argv`), and return the exit code."""
    argv = list(sys.argv[1:] if arguments is None else arguments)
    warnings.simplefilter("ignore", AnalysisWarning)  # The commands print diagnostics themselves.
    try:
        with check_stream("stderr"):
            return _run_command(argv)
    except InputError:  # Writing to stderr failed, so only the exit code reports the error.
        return _EXIT_INPUT_ERROR


def _run_command(argv: list[str]) -> int:
    command = _COMMANDS[argv.pop(0)] if argv and argv[0] in _COMMANDS else launch
    try:
        with check_stream("stdout"):
            command.run_command(command.build_parser().parse_args(argv))
    except InputError as error:
        print(format_error(error, Interface.TERMINAL), file=sys.stderr)
        return _EXIT_INPUT_ERROR
    except MemoryError:
        print("Out of memory. Use fewer rows or features.", file=sys.stderr)
        return _EXIT_INPUT_ERROR
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return 0
