"""Plays PyTorch's CUDA side over the stand-in driver, which `.ci/python` puts on the library path.

Tensors stay in the host's memory and count as the card's. Each one that is lent gets a copy on the
stand-in, which comes back when the native call has returned and the stream has been run.
"""

import contextlib
import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

import torch

from omnatomic import _engine
from omnatomic._torch import cuda


class Counts(ctypes.Structure):
    NAMES = "waits allocations frees copies_to_host copies_from_host launches"
    _fields_ = tuple((name, c_uint64) for name in NAMES.split())


class Card:
    def __init__(self):
        self.driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
        self.driver.stand_in_take_counts.restype = Counts
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.lent, self.counts, self.allocated, self.shared = [], None, [], []
        self.name, self.stream, self.is_capturing = "cuda:0", self.new_stream(), False

    def call(self, name, *arguments):
        assert getattr(self.driver, name)(*arguments) == 0, name

    def new_stream(self):
        stream = c_void_p()
        self.call("cuStreamCreate", byref(stream), 1)
        return stream.value

    def allocate(self, size):
        """It is never freed."""
        start = c_uint64()
        self.call("cuMemAlloc_v2", byref(start), c_size_t(max(size, 1)))
        self.allocated.append(size)
        return object(), start.value

    def share(self, memory):
        self.shared.append(memory)

    def address(self, tensor):
        """As far past an aligned address as the tensor is, and ending with its allocation."""
        if not tensor.nbytes:
            return 0
        start, offset = c_uint64(), tensor.data_ptr() % 16
        self.call("cuMemAlloc_v2", byref(start), c_size_t(offset + tensor.nbytes))
        copy, host = c_uint64(start.value + offset), c_void_p(tensor.data_ptr())
        self.call(
            "cuMemcpyHtoDAsync_v2", copy, host, c_size_t(tensor.nbytes), c_void_p(self.stream)
        )
        self.lent.append((tensor, start, copy, ctypes.string_at(host, tensor.nbytes)))
        return copy.value

    def bring_back(self):
        self.call("cuStreamSynchronize", c_void_p(self.stream))
        for tensor, start, copy, before in self.lent:
            after = ctypes.create_string_buffer(len(before))
            self.call(
                "cuMemcpyDtoHAsync_v2", after, copy, c_size_t(len(before)), c_void_p(self.stream)
            )
            self.call("cuStreamSynchronize", c_void_p(self.stream))
            if after.raw != before:
                ctypes.memmove(tensor.data_ptr(), after, len(before))
            self.call("cuMemFree_v2", start)
        self.lent.clear()

    def settled(self, function):
        def call(*arguments, **options):
            self.driver.stand_in_take_counts()
            self.allocated.clear()
            earlier = len(self.lent)
            try:
                return function(*arguments, **options)
            finally:
                self.counts = self.driver.stand_in_take_counts()
                self.counts.allocations -= len(self.lent) - earlier + len(self.allocated)
                self.bring_back()

        return call

    @contextlib.contextmanager
    def holding(self, monkeypatch, holds=lambda tensor: True):
        with monkeypatch.context() as patch:
            patch.setattr(cuda, "holds", holds)
            patch.setattr(cuda, "address", self.address)
            patch.setattr(cuda, "Card", lambda device: self)
            for name in ["_write", "edge_dot"]:
                patch.setattr(_engine, name, self.settled(getattr(_engine, name)))
            yield torch.device("cpu")
