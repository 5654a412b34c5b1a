"""The worker for a language model, on any engine.

Usage: python -m compare.language_worker ENGINE FILE TOKENS ANSWERS. It writes what it computes to ANSWERS. It is then
asked for the time of a step at a length of context, or with 0, for that of a prompt.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from compare.language_engines import Conversation, Engine, import_engine
from compare.worker import memory_bytes, serve

PROMPT_TOKENS = 512
STEPS = 16  # Those that end at the length of context are timed.
CHECKED_TOKENS = 64


def answers(engine: Engine, text: np.ndarray) -> dict[str, np.ndarray]:
    """The logits along the end of the text, and the greedy continuation of its start."""
    start, rest = text[:-CHECKED_TOKENS], text[-CHECKED_TOKENS:]
    conversation = engine(len(text))
    first = conversation.feed(start).copy()
    go_back = conversation.mark()
    logits = [first, *(conversation.feed(token).copy() for token in rest[:, None])]
    go_back()
    greedy = [first.argmax()]
    while len(greedy) < CHECKED_TOKENS:
        greedy.append(conversation.feed(np.array(greedy[-1:])).argmax())
    return {"logits": np.array(logits), "greedy": np.array(greedy)}


def seconds_to_feed(conversation: Conversation, tokens: np.ndarray) -> float:
    start = time.perf_counter()
    conversation.feed(tokens)
    return time.perf_counter() - start


def main(name: str, file: str, tokens_file: str, answers_file: str) -> None:
    text = np.load(tokens_file).astype(np.int64)
    load = import_engine(name)
    before = memory_bytes("VmRSS")
    engine = load(Path(file))

    @cache
    def conversation_at(length: int, room: int) -> tuple[Conversation, Callable[[], None]]:
        conversation, tokens = engine(length + room), np.resize(text, length)
        for first in range(0, length, PROMPT_TOKENS):
            conversation.feed(tokens[first : first + PROMPT_TOKENS])
        return conversation, conversation.mark()

    def microseconds(context: float) -> float:
        conversation, go_back = (
            conversation_at(int(context) - STEPS, STEPS) if context else conversation_at(0, PROMPT_TOKENS)
        )
        go_back()
        calls = text[:STEPS, None] if context else np.resize(text, (1, PROMPT_TOKENS))
        return statistics.median(seconds_to_feed(conversation, tokens) for tokens in calls) * 1e6

    microseconds(PROMPT_TOKENS)
    peak = memory_bytes("VmHWM") - before
    computed = answers(engine, text)
    np.savez(answers_file, logits=computed["logits"], greedy=computed["greedy"])
    serve({"peak_bytes": peak}, microseconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
