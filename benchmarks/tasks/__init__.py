"""Benchmark tasks. To add some, put a file in `families/`; `suites.py` says what it holds."""

from benchmarks.tasks.download import MissingDataError
from benchmarks.tasks.suites import SUITES
from benchmarks.tasks.suites import load_suite
from benchmarks.tasks.task import Task

__all__ = ["SUITES", "MissingDataError", "Task", "load_suite"]
