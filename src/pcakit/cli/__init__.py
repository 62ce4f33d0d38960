"""The `pcakit` command."""

import errno
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from pcakit.runtime.errors import PcakitError, PcakitWarning
from pcakit.runtime.memory import check_address_space, get_process_limit

EXIT_BAD_INPUT, EXIT_INTERRUPTED = 2, 130
ADDRESS_SPACE_BYTES, FIT_ADDRESS_SPACE_BYTES = 1.2e9, 0.75e9  # that the libraries reserve
M_ARENA_MAX = -8  # from glibc's malloc.h
WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def main() -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _raise_interrupt)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # no nohup
        # The app's server shuts down cleanly on SIGTERM, but may swallow an exception.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    # Under PYTHONUNBUFFERED, the remainder of a partial write would be lost without an error.
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        buffer = io.BufferedWriter(sys.stdout.buffer)
        sys.stdout = io.TextIOWrapper(buffer, sys.stdout.encoding, line_buffering=True)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    if sys.platform == "linux" and get_process_limit() < float("inf"):
        _limit_reserved_address_space()
    # Idle OpenBLAS threads spin on cores that readers and figures need: allow 2**18 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    gc.disable()  # loading libraries makes many objects and no garbage; arrays need no collector
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return its exit status."""
    status = 0
    try:
        status = _run_subcommand(arguments)
        sys.stdout.flush()
    except PcakitError as error:
        return _report_error(error.render("flags"))
    except MemoryError:
        return _report_error("Memory ran out. Give a budget with --memory, so that rows stream.")
    except BrokenPipeError:
        _discard_standard_output()
    except OSError as error:
        # Errors in writing a named file have become PcakitErrors by now.
        if error.errno not in WRITE_ERRNOS or error.filename:
            raise
        _discard_standard_output()
        return _report_error(f"Cannot write the output: {error.strerror}.")
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return status


def _run_subcommand(arguments: Sequence[str]) -> int:
    from pcakit.cli.parser import SUBCOMMANDS, parse_arguments

    try:
        name, keywords = parse_arguments(arguments)
        check_address_space(FIT_ADDRESS_SPACE_BYTES if name == "fit" else ADDRESS_SPACE_BYTES)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PcakitWarning)  # the notes say the same
            SUBCOMMANDS[name].function(**keywords)
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    return 0


def _discard_standard_output() -> None:
    """Python flushes it on exit, which would fail again."""
    with suppress(OSError):  # a stream in memory has no descriptor
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _limit_reserved_address_space() -> None:
    """Under `ulimit -v`, space that is only reserved counts: 1 GB for Arrow, where pandas loads
    it, and 64 MB for each thread in glibc."""
    import ctypes

    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def _raise_interrupt(*_: object) -> None:
    """Unwind, so that temporary files are removed. Polars raises the same interrupt itself, and a
    second one must not cut the removal short."""
    if not isinstance(sys.exception(), KeyboardInterrupt | GeneratorExit):
        raise KeyboardInterrupt


def _report_error(message: str) -> int:
    from pcakit.cli.printing import print_message

    with suppress(OSError):  # standard error may be on the same full disk
        print_message(f"Error: {message}")
    return EXIT_BAD_INPUT
