"""llama.cpp in a child process.

Its threads must sleep while they wait, or they starve each other on a busy machine. OpenMP reads
that setting once a process, and would slow the user's own training with it. A child process also
keeps llama.cpp's logs and crashes away from the study, and lets the study fork.
"""

from collections.abc import Callable
from collections.abc import Iterator
from contextlib import contextmanager
from contextlib import suppress
import json
import os
from pathlib import Path
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any
import weakref

from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError

# Context takes memory whether it is used or not: 0.2 GB a thousand tokens in the default model.
COMPLETION_CONTEXT = 2048
CHAT_CONTEXT = 8192
IDLE_SECONDS = 20.0  # Loading again takes about a second, while the file is in the page cache.

_TOO_SLOW = "The local model did not answer in time. Raise timeout, or name a smaller model."


class Runtime:
    """Serves one question at a time, and holds the model in memory only while it is in use."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._child: _Child | None = None
        self._deadline = 0.0
        self._idle_timer: threading.Timer | None = None

    @property
    def fingerprint(self) -> tuple[str, int, int]:
        """Changes when another file takes the model's place."""
        file = self._path.stat()
        return self._path.name, file.st_size, file.st_mtime_ns

    @contextmanager
    def reserved(self, timeout: float | None) -> Iterator[None]:
        """Requests are made within this. Parallel trials wait, and then find the answer cached."""
        seconds = min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX / 2)
        deadline = time.monotonic() + seconds
        if not self._lock.acquire(timeout=seconds):
            raise ModelError(_TOO_SLOW)
        try:
            self._deadline = deadline
            if self._idle_timer:
                self._idle_timer.cancel()
            yield
        finally:
            self._idle_timer = _after(IDLE_SECONDS, self._unload_if_idle) if self._child else None
            self._lock.release()

    def count_parameters(self) -> int:
        return self._started(COMPLETION_CONTEXT).n_parameters

    def request(self, **body: Any) -> dict[str, Any]:
        child = self._started(CHAT_CONTEXT if "messages" in body else COMPLETION_CONTEXT)
        response = child.exchange(body, self._deadline)
        match response.get("error"):
            case {"n_prompt_tokens": length, "n_ctx": limit}:
                raise ModelError(
                    f"The prompt has {length} tokens and the local model's context holds {limit}. "
                    "Shorten the task or the diagnostics, or use a hosted model."
                )
            case {"message": message}:
                raise ModelError(f"The local model failed: {message}")
        return response

    def _started(self, context_size: int) -> "_Child":
        if self._child and not self._child.can_serve(context_size):
            self._child.stop()
            self._child = None
        self._child = self._child or _Child(self._path, context_size, self._deadline)
        return self._child

    def _unload_if_idle(self) -> None:
        with self._lock:
            if self._child and self._idle_timer is threading.current_thread():
                self._child.stop()


_runtimes: dict[tuple[int, Path], Runtime] = {}


def shared_runtime(path: Path) -> Runtime:
    # Keyed by process, since a fork must use neither its parent's pipes nor its lock.
    return _runtimes.setdefault((os.getpid(), path), Runtime(path))


class _Child:
    def __init__(self, path: Path, context_size: int, deadline: float) -> None:
        self._context_size = context_size
        script = Path(__file__).with_name("worker.py")
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", script, path, str(context_size)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"OMP_WAIT_POLICY": "PASSIVE"},
                text=True,
            )
            self.stop = weakref.finalize(self, _stop, self._process, os.getpid())  # also at exit
            try:
                self.n_parameters: int = self.exchange(None, deadline)["n_params"]
            except ModelError as error:
                if time.monotonic() >= deadline:
                    raise
                log.seek(0)
                raise ModelSetupError(
                    f"llama.cpp could not load {path}. It must be a whole GGUF file of a language "
                    "model that fits in memory and that the installed xllamacpp knows. Name "
                    f"another, or delete a downloaded one to fetch it again.\n{log.read()[-1000:]}"
                ) from error

    def can_serve(self, context_size: int) -> bool:
        return self._process.poll() is None and context_size <= self._context_size

    def exchange(self, request: dict[str, Any] | None, deadline: float) -> dict[str, Any]:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        watchdog = _after(deadline - time.monotonic(), self._process.kill)
        try:
            if request:
                print(json.dumps(request), file=self._process.stdin, flush=True)
            response: dict[str, Any] = json.loads(self._process.stdout.readline())
        except BaseException as error:
            self.stop()  # After Ctrl-C too, or the late response would answer the next request.
            if not isinstance(error, OSError | json.JSONDecodeError):
                raise
            if time.monotonic() >= deadline:
                raise ModelError(_TOO_SLOW) from None
            raise ModelError("The local model's process ended. Is memory short?") from error
        finally:
            watchdog.cancel()
        return response


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


def _stop(process: subprocess.Popen[str], owner: int) -> None:
    if os.getpid() == owner:
        with suppress(BrokenPipeError), process:
            process.kill()
