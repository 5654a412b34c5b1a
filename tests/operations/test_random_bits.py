"""rng-bit-generator against the known answers that the generators' authors publish with Random123."""

import numpy as np

from tests.testing.hlo_runner import check_root

ONES = 2**64 - 1


def check(algorithm, state, next_state, words):
    want = np.array(next_state, np.uint64), np.array(words, np.uint32)
    check_root(f"rng-bit-generator(p0), algorithm={algorithm}", [np.array(state, np.uint64)], want)


def test_threefry():
    check("rng_three_fry", [0, 0], [0, 1], [0x6B200159, 0x99BA4EFE])
    check("rng_three_fry", [ONES, ONES], [ONES, 0], [0x1CB996FC, 0xBB002BE7])


def test_philox():
    check("rng_default", [0, 0], [0, 1], [0x6627E8D5, 0xE169C58D, 0xBC57AC4C])
    check("rng_philox", [ONES, ONES, ONES], [ONES, 0, 0], [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD])
