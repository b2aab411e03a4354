"""Work on a stream happens only when that is synchronised, and every misuse is noted and raised."""

import ctypes
import itertools
import os
import threading
import weakref

import numpy as np

GUARD_BYTES = 4096
misuses, stack, allocations, streams = [], [], {}, weakref.WeakValueDictionary()
pinned, uploads, downloads = weakref.WeakValueDictionary(), [], []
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
    """Host memory, between two guards that a kernel must not touch."""

    def __init__(self, size):
        self._whole = np.full(size + 2 * GUARD_BYTES, 255, np.uint8)
        self._address = self._whole.ctypes.data + GUARD_BYTES
        allocations[self._address] = self._whole[GUARD_BYTES:-GUARD_BYTES]

    def __int__(self):
        return self._address

    def free(self):
        require_context()
        require(allocations.pop(self._address, None) is not None, "freed twice")
        require(min(self._whole[:GUARD_BYTES].min(), self._whole[-GUARD_BYTES:].min()) == 255, "written out of bounds")


def mem_alloc(size):
    require_context()
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    require_context()
    array = np.empty(shape, dtype)
    array.view(np.uint8).fill(255)
    pinned[id(array)] = array
    return array


def _on_device(device, size):
    require_context()
    require(int(device) in allocations, "used after it was freed")
    require(allocations[int(device)].nbytes >= size, "past the end of the buffer")
    return allocations[int(device)][:size]


def _checked(device, host):
    require(host.flags.c_contiguous and id(host if host.base is None else host.base) in pinned, "not pinned memory")
    return _on_device(device, host.nbytes), host.reshape(-1).view(np.uint8)


def memcpy_htod_async(dest, src, stream):
    device, host = _checked(dest, src)
    uploads.append(host.nbytes)
    stream.work.append(lambda: np.copyto(device, host))


def memcpy_dtoh_async(dest, src, stream):
    device, host = _checked(src, dest)
    downloads.append(host.nbytes)
    stream.work.append(lambda: np.copyto(host, device))


def memset_d32_async(dest, data, size, stream):
    words = _on_device(dest, 4 * size).view(np.uint32)
    stream.work.append(lambda: words.fill(data))


class Module:
    """Of what the stand-in for nvcc makes: the same kernels, compiled for the CPU."""

    def __init__(self, library):
        self._library = library

    def get_function(self, name):
        require_context()
        return Function(self._library, name)


class Function:
    def __init__(self, library, name):
        self._launch, self._kernel, self._name = library.launch, getattr(library, name), name

    def prepare(self, arg_types):
        require(arg_types == "Pi", "every kernel takes a pointer and an int")
        return self

    def prepared_async_call(self, grid, block, stream, job, argument):
        _on_device(job, 1)
        require(grid[0] > 0 and grid[1:] == (1,) and 0 < block[0] <= 1024 and block[1:] == (1, 1), "a bad launch")
        if os.environ.get("STANDIN_FAULT") != f"no {self._name}":
            stream.work.append(lambda: self._launch(self._kernel, grid[0], block[0], ctypes.c_void_p(job), argument))


def module_from_buffer(buffer):
    require_context()
    return Module(ctypes.CDLL(buffer.decode()))
