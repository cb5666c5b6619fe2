"""Send structured logs to standard error."""

import logging
import os
import sys
from pathlib import Path
from typing import Any, Literal, TextIO, cast

import orjson
import structlog
from structlog.typing import Processor

from ocm_async.runtime.settings import Flags


class LogSettings(Flags):
    log_format: Literal["text", "json"] | None = None
    """Default: text on a terminal, else JSON."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level that is logged."""


def configure_logging(settings: LogSettings) -> None:
    terminal = sys.stderr.isatty()
    render: list[Processor]
    if (settings.log_format or ("text" if terminal else "json")) == "json":
        render = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer(_dumps)]
    else:
        # Quoting keeps text from objects on one line and free of terminal escapes.
        # The default traceback formatter would print local variables, secrets among them.
        render = [
            structlog.dev.ConsoleRenderer(
                colors=terminal,
                repr_native_str=True,
                sort_keys=False,
                exception_formatter=structlog.dev.plain_traceback,
            )
        ]
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True, key="timestamp"),
            *render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(cast(TextIO, _BestEffortStream(sys.stderr))),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forward()], force=True)


class _BestEffortStream:
    """A stream whose failure costs log lines, and never stops the operator."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            # Python would meet the same error when it flushes at exit, and change the exit status.
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        except OSError:
            pass  # such as a full disk, which may have room again later

    def flush(self) -> None:
        """`write` has done that."""


class _Forward(logging.Handler):
    """Passes libraries' `logging` warnings to structlog, so that they get our format."""

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        # uvloop says this of each handshake that is abandoned. A request reports its own failure.
        if not text.startswith("Fatal error on SSL protocol"):
            structlog.get_logger().warning("library warning", logger=record.name, text=text)


def _dumps(event: Any, **options: Any) -> str:
    return orjson.dumps(event, default=str).decode()
