"""Tasks on this machine. Each worker is a process, so one that dies takes only its own task with it."""

import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait

import torch

from crabcore.parallel import usable_cores
from trainer.research.study.task import Failures, StudyTask, run_task

_TICK_S = 5.0


class LocalRunner:
    """A runner that gives tasks to worker processes on this machine."""

    def __init__(self, jobs: int | None = None) -> None:
        self._gpus = torch.cuda.device_count()
        self.workers = jobs or self._gpus or usable_cores()

    def run(self, tasks: list[StudyTask]) -> Iterator[tuple[StudyTask, Failures] | None]:
        """Yield each task as it ends, and None now and then meanwhile."""
        waiting = deque(tasks)
        busy = dict[Connection, tuple[int, StudyTask]]()

        def hand_on(number: int, link: Connection | None) -> None:
            if waiting:
                link = link or self._start(number)
                busy[link] = number, waiting.popleft()
                with suppress(OSError):  # a worker that has died is found as its link is read
                    link.send(busy[link][1])
            elif link:
                link.close()

        try:
            # All are started first, since each takes seconds to be ready for its task.
            links = [self._start(number) for number in range(min(self.workers, len(tasks)))]
            for number, started in enumerate(links):
                hand_on(number, started)
            while busy:
                ready = wait(list(busy), _TICK_S)
                for link in [each for each in busy if each in ready]:
                    number, task = busy.pop(link)
                    try:
                        failures = link.recv()
                        hand_on(number, link)
                    except (EOFError, OSError):
                        failures = task.failed("its worker was killed, perhaps for lack of memory")
                        hand_on(number, None)
                    yield task, failures
                yield None
        finally:
            for link in busy:
                link.close()

    def _start(self, number: int) -> Connection:
        context = multiprocessing.get_context("spawn")
        link, theirs = context.Pipe()
        context.Process(target=_serve, args=(theirs, number % max(self._gpus, 1))).start()
        theirs.close()
        return link


def _serve(link: Connection, gpu: int) -> None:
    os.environ |= {"LOCAL_RANK": str(gpu), "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}
    if sys.platform != "win32":
        os.setpgrp()  # Ctrl-C is the parent's to report, and an outside detector must end with this process
    tasks = queue.SimpleQueue[StudyTask]()

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                tasks.put(link.recv())
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        link.send(run_task(tasks.get()))
