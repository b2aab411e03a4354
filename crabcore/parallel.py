"""Work on every core."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from types import ModuleType
from typing import Any, TypeVar

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_MAX_WORKERS = 60  # Windows can wait for no more
_worker_function: list[Callable[[Any], Any]] = []
"""In a worker process, the one function that it runs."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[_Item], _Result], items: Sequence[_Item], with_main: bool = True) -> Iterator[_Result]:
    """Yield `work(item)` for each item, in order, from processes of one thread each. `work` is sent to each once.

    Each process runs the main script again, unless `with_main` is false. Work for a user's script must not need
    that, as the script may have no `if __name__ == "__main__"`.
    """
    saved_environment = dict(os.environ)
    main = sys.modules["__main__"]
    context = multiprocessing.get_context("spawn")
    workers = max(1, min(usable_cores(), len(items), _MAX_WORKERS))
    # As bytes, which a worker takes before it imports what they need. Otherwise the next one's start waits for that.
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(pickle.dumps(work),))
    try:
        os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))  # libraries read these as they load
        sys.modules["__main__"] = main if with_main else ModuleType("__main__")
        try:
            results = pool.map(_run_in_worker, items)
        finally:
            sys.modules["__main__"] = main
            os.environ.clear()
            os.environ.update(saved_environment)
        yield from results
    except BrokenProcessPool as error:
        message = tr("a worker was killed, perhaps for lack of memory; try smaller pictures")
        raise CrabmapError(Code.WORKER_FAILED, message) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(pickled_work: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _worker_function.append(pickle.loads(pickled_work))
    gc.freeze()  # or each full collection would search all the libraries for garbage


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_in_worker(item: Any) -> Any:
    return _worker_function[0](item)
