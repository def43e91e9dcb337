"""A job on the few parts of PyTorch that `gpuwhy sanitize` uses. Argument: the fakes' folder."""

import ctypes
import json
import sys
import time
from types import SimpleNamespace

state = SimpleNamespace(caching=True)


class AcceleratorError(RuntimeError):
    pass


class OutOfMemoryError(RuntimeError):
    pass


class Storage:
    def __init__(self):
        self.resize_(8)

    def nbytes(self):
        return 8

    def resize_(self, _):
        self.source = "cache" if state.caching else "driver"

    def _share_cuda_(self):
        if self.source != "cache":
            raise RuntimeError("invalid device pointer")
        return self.source


class Graph:
    def capture_begin(self, pool=None):
        return state.caching and pool


sys.modules["torch"] = SimpleNamespace(
    UntypedStorage=Storage, AcceleratorError=AcceleratorError, OutOfMemoryError=OutOfMemoryError
)
sys.modules["torch.cuda"] = SimpleNamespace(CUDAGraph=Graph)
sys.modules["torch._C"] = SimpleNamespace(
    _cuda_cudaCachingAllocator_enable=lambda on: setattr(state, "caching", on)
)
ctypes.CDLL(f"{sys.argv[1]}/libc10_cuda.so")
ctypes.CDLL("libcuda.so.1").cuInit(0)
time.sleep(0.01)
seen = {
    "cache at first": state.caching,
    "shared from": Storage()._share_cuda_(),
    "cache after sharing": state.caching,
    "out of memory is caught": isinstance(
        AcceleratorError("CUDA error: out of memory\nmore"), OutOfMemoryError
    ),
    "other errors are caught as such": isinstance(AcceleratorError("other"), OutOfMemoryError),
    "cache in a graph": Graph().capture_begin(pool=True),
}
print(json.dumps(seen))
