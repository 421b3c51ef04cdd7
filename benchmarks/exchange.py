"""Putting many studies' questions to a model through files, a round at a time.

Each round writes `prompts.txt` and waits for `replies.txt`, which must appear whole (write it
under another name, and rename it). Both are removed once read, `replies.txt` last. A prompt that
got no reply comes again in the next round. A file named `done` marks the end.
"""

from collections.abc import Callable
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from queue import SimpleQueue
import random
from threading import Thread
import time
from typing import Any

from optuna_llm.llm.function import ModelFunction

Asker = Callable[[ModelFunction], None]  # work that is given a model to ask

_HEADER = """\
Each prompt below stands alone. Answer each in replies.txt on one line: its number, a space, and
the reply.
"""


def run_in_rounds(askers: Sequence[Asker], folder: Path) -> None:
    """Run the askers to their ends. The failure of one is raised once the others are through."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("done", "prompts.txt", "replies.txt"):
        (folder / name).unlink(missing_ok=True)
    threads = [_Coroutine(asker) for asker in askers]
    waiting: dict[int, _Coroutine] = {}
    numbers, rng = count(1), random.Random(0)
    moved = [thread.resume("") for thread in threads]
    while True:
        rng.shuffle(moved)  # so that a prompt's place does not tell its task
        waiting |= {next(numbers): thread for thread in moved if thread.prompt is not None}
        if not waiting:
            break
        replies = _exchange(folder, {number: thread.prompt for number, thread in waiting.items()})
        moved = [waiting.pop(n).resume(reply) for n, reply in replies.items() if n in waiting]
    (folder / "done").touch()
    for thread in threads:
        if thread.error:
            raise thread.error


def _exchange(folder: Path, prompts: dict[int, str | None]) -> dict[int, str]:
    outgoing, incoming = folder / "prompts.txt", folder / "replies.txt"
    sections = [f"===== {number} =====\n{prompt}\n" for number, prompt in prompts.items()]
    draft = outgoing.with_suffix(".part")
    draft.write_text("\n".join([_HEADER, *sections]), encoding="utf-8")
    draft.replace(outgoing)
    while not incoming.exists():
        time.sleep(0.05)
    lines = [line.partition(" ") for line in incoming.read_text(encoding="utf-8").split("\n")]
    outgoing.unlink()
    incoming.unlink()
    return {int(number): reply for number, _, reply in lines if number.isdecimal()}


class _Coroutine:
    """An asker on a thread that runs only inside `resume`, so that no two ever run together."""

    def __init__(self, asker: Asker) -> None:
        self.prompt: str | None = None  # what it waits on; None once it has ended
        self.error: Exception | None = None
        self._replies: SimpleQueue[str] = SimpleQueue()
        self._prompts: SimpleQueue[str | None] = SimpleQueue()
        Thread(target=self._run, args=[asker], daemon=True).start()

    def resume(self, reply: str) -> "_Coroutine":
        """Run up to the next question, or to the end."""
        self._replies.put(reply)
        self.prompt = self._prompts.get()
        return self

    def _run(self, asker: Asker) -> None:
        self._replies.get()
        try:
            asker(self._ask)
        except Exception as error:
            self.error = error
        finally:
            self._prompts.put(None)

    def _ask(self, prompt: str, schema: dict[str, Any]) -> str:
        self._prompts.put(prompt)
        return self._replies.get()
