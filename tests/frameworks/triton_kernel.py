import triton
import triton.language as tl


@triton.jit
def fetch(source, distance):
    lanes = tl.arange(0, 64)
    values = tl.load(source + distance + lanes)  # load
    tl.store(source + lanes, values)
