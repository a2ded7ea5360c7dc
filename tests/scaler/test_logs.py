"""Each in a process of its own, since logging is set up once for all."""

import json
import os
import pty
import re
import subprocess
import sys
from datetime import datetime

import pytest

from tests.lab.programs import as_text

START = """
import logging, sys
from eks_spot.monitoring import LogFormat, configure_logs
log = logging.getLogger("eks_spot.test")
"""
EVENTFUL = r"""
import pathlib, threading, warnings
configure_logs(None)
log.info("Set %s", 'a="b"\n\u2028\udcff', extra={"node": "a", "pods": 3, "level": 9, "path": pathlib.Path("p")})
log.warning("Odd", extra={"age": float("inf"), "prices": {("m6i", "a"): 1}})
logging.getLogger("httpx").info("A request")
warnings.warn("Deprecated")
thread = threading.Thread(target=lambda: [][1])
thread.start()
thread.join()
raise RuntimeError("first\nsecond")
"""
TEXT_LINE = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} INFO Hello\s+"


def run(program, stderr=subprocess.PIPE):
    return subprocess.run([sys.executable, "-c", START + program], stderr=stderr, text=True, check=False)


@pytest.fixture(scope="module")
def eventful():
    return run(EVENTFUL)


def test_each_record_is_one_line_of_strict_json_with_its_extra_fields(eventful):
    first, second, *rest = (json.loads(line, parse_constant=pytest.fail) for line in eventful.stderr.splitlines())
    assert datetime.fromisoformat(first.pop("time")).utcoffset().total_seconds() == 0
    assert first == {
        "level": "info",
        "message": 'Set a="b"\n\u2028\udcff',
        "logger": "eks_spot.test",
        "node": "a",
        "pods": 3,
        "path": "p",
    }
    assert (second["age"], second["prices"]) == ("inf", "{('m6i', 'a'): 1}")
    assert [line["level"] for line in rest] == ["warning", "critical", "critical"]


def test_an_uncaught_exception_is_one_line_and_still_fails_the_process(eventful):
    in_thread, in_main = map(json.loads, eventful.stderr.splitlines()[-2:])
    assert in_thread["exception"].endswith("IndexError: list index out of range")
    assert re.fullmatch(r"Traceback.*line \d+.*RuntimeError: first\nsecond", in_main["exception"], re.DOTALL)
    assert eventful.returncode == 1


def test_a_terminal_gets_text_unless_json_is_asked_for():
    ours, theirs = pty.openpty()
    run("for asked in None, LogFormat.JSON: configure_logs(asked); log.info('Hello')", stderr=theirs)
    with os.fdopen(ours) as terminal:
        text, structured = terminal.readline(), terminal.readline()
    os.close(theirs)
    assert re.fullmatch(TEXT_LINE, text)
    assert re.fullmatch(TEXT_LINE, as_text(structured)) and json.loads(structured)["message"] == "Hello"


def test_text_can_be_asked_for_and_the_logs_import_nothing_slow():
    done = run("configure_logs(LogFormat.TEXT); log.info('Hello'); sys.exit('prometheus_client' in sys.modules)")
    assert (bool(re.fullmatch(TEXT_LINE, done.stderr)), done.returncode) == (True, 0)
