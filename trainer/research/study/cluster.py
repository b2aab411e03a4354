"""Tasks on a Dask cluster. Its workers read the data and write the cells themselves, on a disk that all share."""

import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress

from distributed import Client, Future, KilledWorker, wait

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from trainer.research.study.task import Failures, StudyTask, run_task

_CONNECT_S = 10
_TICK_S = 5.0


class DaskRunner:
    """A runner that hands tasks to the workers of a Dask cluster."""

    def __init__(self, address: str) -> None:
        self._address = address
        with self._connect() as client:
            self.workers = len(client.nthreads())
        if not self.workers:
            raise CrabmapError(
                Code.WORKER_FAILED,
                f"the Dask scheduler at {address} has no workers; start one with: dask worker {address}",
            )

    def run(self, tasks: list[StudyTask]) -> Iterator[tuple[StudyTask, Failures] | None]:
        """Yield each task as it ends, and None now and then meanwhile. Dask gives a lost worker's task to another."""
        with self._connect() as client:
            waiting = deque(tasks)
            running = dict[Future, StudyTask]()
            while waiting or running:
                try:
                    # Each carries its data set's labels, and thousands at once would fill the scheduler's memory.
                    for _ in range(min(len(waiting), 1 + len(client.nthreads()) - len(running))):
                        task = waiting.popleft()
                        running[client.submit(run_task, task, key=f"cell-{uuid.uuid4().hex}")] = task
                except Exception as error:  # Dask's errors for a closed connection share no narrower base
                    raise CrabmapError(
                        Code.WORKER_FAILED, f"the Dask scheduler at {self._address} was lost; run it again"
                    ) from error
                with suppress(TimeoutError):
                    wait(list(running), _TICK_S, "FIRST_COMPLETED")
                for future in [each for each in running if each.done()]:
                    task = running.pop(future)
                    try:
                        failures = future.result()
                    except KilledWorker:
                        failures = task.failed("it killed each worker that took it, perhaps for lack of memory")
                    except CancelledError:
                        failures = task.failed("the Dask scheduler was lost")
                    except Exception as error:  # whatever the worker raised, as where it lacks crabmap
                        failures = task.failed(f"the worker could not run it: {error!r:.200}")
                    yield task, failures
                yield None

    def _connect(self) -> Client:
        try:
            return Client(self._address, timeout=_CONNECT_S)
        except (OSError, ValueError, TypeError) as error:
            raise CrabmapError(Code.ADDRESS_UNUSABLE, f"no Dask scheduler answers at {self._address}") from error
