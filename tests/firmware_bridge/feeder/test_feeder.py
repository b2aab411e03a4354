"""The serial protocol against the reference firmware, and the firmware on a simulated chip."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.feeder.protocol import Ack, AckReader, encode_command, frame_line
from tests.support.feeder import FIRMWARE, Board

CLOCKS_MS = st.sampled_from([0, 2**31 - 500, 2**32 - 500]) | st.integers(0, 2**32 - 1)


def board_at(clock_ms):
    clock = SimpleNamespace(ms=clock_ms)
    return Board(lambda: clock.ms % 2**32), clock


def acks(board, data):
    board.write(data)
    return AckReader().feed(board.read(10_000))


def test_the_manuals_example():
    sent, answered = (
        each + b"\n" for each in re.findall(rb"\$.1,\d\S+", (FIRMWARE.parent / "docs/feeder.md").read_bytes())
    )
    board, _ = board_at(52_004)
    board.write(sent)
    assert (sent, board.read(99), board.level) == (encode_command(7, 600, 53_000), answered, 600)
    assert frame_line(b"123456789") == b"$123456789*29B1\n"  # the published check value of this CRC


@given(CLOCKS_MS, st.integers(0, 65_535), st.integers(1, 1000), st.integers(1, 1500))
def test_a_command_expires_and_cannot_be_played_again(clock_ms, sequence, level, hold_ms):
    (board, clock), sent = board_at(clock_ms), encode_command(sequence, level, clock_ms + hold_ms)
    assert acks(board, sent) == [Ack(sequence, 0, level, clock_ms)]
    clock.ms += hold_ms - 1
    assert board.level == level
    clock.ms += 1
    assert board.level == 0
    assert [(each.result, each.level) for each in acks(board, sent)] == [(1, 0)]
    clock.ms += 2**32 - 1  # seven weeks on, the clock has come round
    assert board.level == 0


@pytest.mark.parametrize(("level", "hold_ms", "result"), [(0, 0, 0), (5, -1, 1), (5, 1501, 2), (2**16 + 5, 500, 3)])
def test_a_stop_or_a_refusal_stops_it(level, hold_ms, result):
    board, _ = board_at(9000)
    answers = acks(board, encode_command(1, 1000, 9900) + encode_command(2, level, 9000 + hold_ms))
    assert (answers[-1], board.level) == (Ack(2, result, 0, 9000), 0)


def test_a_clock_that_jumps_back_does_not_prolong_a_command():
    board, clock = board_at(60_000)
    acks(board, encode_command(1, 1000, 61_000))
    clock.ms = 0
    assert board.level == 0


def test_no_flipped_bit_and_no_malformed_line_is_obeyed():
    board, valid = board_at(0)[0], encode_command(65_535, 1000, 900)
    flipped = [
        valid[:at] + bytes([valid[at] ^ 1 << bit]) + valid[at + 1 :] for at in range(len(valid) - 1) for bit in range(8)
    ]
    bodies = b"F1,1,5", b"F1,1,5,900,1", b"F1,1,-5,900", b"F1,,5,900", b"F2,1,5,900", b"F1,65536,5,900", b"F1", b""
    overflowing = b"F1,1,4294967301,900", b"F1,1,5," + b"0" * 40 + b"900"
    assert (acks(board, b"".join([*flipped, *map(frame_line, bodies + overflowing)])), board.level) == ([], 0)
    assert acks(board, valid.replace(b"\n", b"\r\n")) == [Ack(65_535, 0, 1000, 0)]


@given(st.binary(max_size=200) | st.text("$F1A,*09\n", max_size=200).map(str.encode), st.integers(1, 40))
def test_both_ends_find_a_line_after_any_noise(noise, size):
    board, reader = board_at(5)[0], AckReader()
    assert (acks(board, noise), board.level) == ([], 0)
    board.write(encode_command(3, 250, 900))
    answer = board.read(99)
    data = noise + answer.replace(b"250", b"251") + answer
    assert [each for at in range(0, len(data), size) for each in reader.feed(data[at : at + size])] == [
        Ack(3, 0, 250, 5)
    ]


def test_the_whole_firmware_on_a_simulated_atmega328p(tmp_path, full, figure):
    if not full or not shutil.which("avr-gcc"):
        pytest.skip("it runs with --full, where avr-gcc is on PATH")
    bench = ["gcc", "-O1", FIRMWARE.parent / "tests/support/chip.c", "-lsimavr", "-o", tmp_path / "chip"]
    if subprocess.run(bench, capture_output=True).returncode:
        pytest.skip("libsimavr-dev is not installed")
    subprocess.run(["make", "-s", "-C", FIRMWARE, f"OUT={tmp_path}"], check=True)

    def events(stop_clock_ms):
        """The command is sent at 100 ms."""
        running = [tmp_path / "chip", tmp_path / "feeder.elf", encode_command(1, 500, 1100), str(stop_clock_ms)]
        lines = [each.split() for each in subprocess.run(running, capture_output=True, check=True).stdout.splitlines()]
        return {
            name: [(float(each[1]), int(each[2])) for each in lines if each[0] == name]
            for name in (b"D8", b"D9", b"TX")
        }

    seen = events(9999)
    (ack,) = AckReader().feed(bytes(byte for _, byte in seen[b"TX"]))
    (on_ms, _), (off_ms, _) = seen[b"D8"]
    assert (ack.level, ack.clock_ms, on_ms, off_ms) == pytest.approx((500, 108, 108, 1100), abs=6)
    pulses = seen[b"D9"]
    assert pulses[51][0] - pulses[1][0] == pytest.approx(1000, abs=0.1)  # so a tick is half a microsecond
    assert [pulses[at][1] / 2 for at in (1, 30, -1)] == [1000, 1500, 1000]
    (_, _), (reset_ms, level) = events(400)[b"D8"]
    figure(f"off at {off_ms:.0f} ms for 1100, and {reset_ms - 400:.0f} ms after its clock stopped")
    assert level == 0 and 400 < reset_ms < 750
