"""The `fusebank` command."""

import atexit
import gc
import json
import os
import signal
import sys
from _thread import interrupt_main
from collections.abc import Sequence
from contextlib import redirect_stdout
from threading import Timer
from typing import Any

from ..core.errors import InputError
from ..core.full_disk import naming_full_disks
from ..core.registry import import_entry
from ..core.settings.base import default_store
from .arguments import parse
from .terminal import log_to_stderr, printable


def main(arguments: Sequence[str] | None = None) -> int:
    # Importing torch and Prefect makes millions of lasting objects, which the collector would keep scanning,
    # and would spend half a second on at the end.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    handler, options = parse(arguments)
    as_json = options.pop("json", False)
    # Failures are reported here, once and without a traceback. Prefect's own log still reaches its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    store = options.get("target") or options.get("store") or default_store()
    try:
        with log_to_stderr(), redirect_stdout(sys.stderr), naming_full_disks(store, options.get("out")):
            reply = import_entry(handler, __package__ or "")(**options)
    except InputError as error:
        return _report_failure(str(error), 2, as_json)
    except OSError as error:
        cause = error.strerror or str(error) or repr(error)
        if error.filename:
            cause += f": {error.filename}"
        return _report_failure(
            f"{cause.rstrip('.')}. Finished work is kept: mend that and run again.", 1, as_json
        )
    except KeyboardInterrupt:
        return _report_failure("Stopped. Finished work is kept: run again to go on.", 130, as_json)
    text = json.dumps(reply.data, default=str) if as_json else printable("\n".join(reply.lines), sys.stdout)
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return reply.status


def _interrupt_again(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a destructor, and Dask runs one for every task."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        Timer(0.05, interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def _report_failure(message: str, status: int, as_json: bool) -> int:
    print(printable(f"fusebank: {message}", sys.stderr), file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message}))
    return status
