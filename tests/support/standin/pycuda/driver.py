"""Work on a stream happens only when that is synchronised, and every misuse is noted and raised."""

import itertools
import os
import threading
import weakref

import numpy as np

misuses, stack, allocations, streams = [], [], {}, weakref.WeakValueDictionary()
pinned = weakref.WeakValueDictionary()
_handles, _started = itertools.count(4096, 4096), []


class Error(Exception):
    pass


def require(condition, misuse):
    if not condition:
        misuses.append(misuse)
        raise Error(misuse)


def require_context():
    require(stack and stack[-1] == threading.get_ident(), "no context is current on this thread")


def init():
    if os.environ.get("STANDIN_FAULT") == "no device":
        raise Error("cuInit failed: no CUDA-capable device is detected")
    _started.append(True)


class Device:
    def __init__(self, number):
        require(_started and number == 0, "no such device")

    def name(self):
        return os.environ.get("STANDIN_GPU", "Orin")

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return Context()


class Context:
    def push(self):
        stack.append(threading.get_ident())

    @staticmethod
    def pop():
        require_context()
        stack.pop()


class Stream:
    def __init__(self):
        require_context()
        self.handle, self.work = next(_handles), []
        streams[self.handle] = self

    def synchronize(self):
        require_context()
        while self.work:
            self.work.pop(0)()


class DeviceAllocation:
    def __init__(self, size):
        self._address = next(_handles)
        allocations[self._address] = np.full(size, 255, np.uint8)

    def __int__(self):
        return self._address

    def free(self):
        require_context()
        require(allocations.pop(self._address, None) is not None, "freed twice")


def mem_alloc(size):
    require_context()
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    require_context()
    array = np.full(shape, np.nan, dtype)
    pinned[id(array)] = array
    return array


def _checked(device, host):
    require_context()
    require(id(host) in pinned, "an asynchronous copy needs pinned memory")
    require(int(device) in allocations, "used after it was freed")
    require(allocations[int(device)].nbytes == host.nbytes, "the sizes differ")
    return allocations[int(device)], host.reshape(-1).view(np.uint8)


def memcpy_htod_async(dest, src, stream):
    device, host = _checked(dest, src)
    stream.work.append(lambda: np.copyto(device, host))


def memcpy_dtoh_async(dest, src, stream):
    device, host = _checked(src, dest)
    stream.work.append(lambda: np.copyto(host, device))
