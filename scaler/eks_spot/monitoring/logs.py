"""The scaler's log, on standard error."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime
from enum import StrEnum
from types import TracebackType

log = logging.getLogger(__name__)

_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def configure_logs(format: LogFormat | None) -> None:
    """With no format: text on a terminal, and otherwise JSON."""
    as_text = sys.stderr.isatty() if format is None else format is LogFormat.TEXT
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s") if as_text else _JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("eks_spot").setLevel(logging.INFO)
    # Python would print each of these bare, over many lines.
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda raised: _log_uncaught(raised.exc_type, raised.exc_value, raised.exc_traceback)
    sys.unraisablehook = lambda raised: log.warning("Ignored %s", raised.exc_type.__name__, exc_info=raised.exc_value)


def _log_uncaught(kind: type[BaseException], error: BaseException | None, traceback: TracebackType | None) -> None:
    log.critical("Uncaught %s: %s", kind.__name__, error, exc_info=error and error.with_traceback(traceback))


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z",
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "logger": record.name,
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        for name, value in vars(record).items():
            if name not in _NOT_EXTRA:
                line.setdefault(name, _encodable(value))
        return json.dumps(line, default=str)


def _encodable(value: object) -> object:
    """JSON has no infinity, and a line that holds one is lost to a strict reader."""
    try:
        json.dumps(value, default=str, allow_nan=False)
    except (TypeError, ValueError):
        return str(value)
    return value
