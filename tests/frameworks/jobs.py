"""Framework jobs, chosen by the first argument. Tests find lines by their comments."""

import sys


def language_model(bad_step=None, bad_label=False, prepare=lambda model: model, steps=60):
    import torch
    from torch import nn

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(1000, 128)
            self.body = nn.TransformerEncoderLayer(128, 4, 256, dropout=0, batch_first=True)
            self.head = nn.Linear(128, 1000)

        def forward(self, tokens):
            hidden = self.embed(tokens)  # embedding
            return self.head(self.body(hidden))

    torch.manual_seed(0)
    model = prepare(Model().cuda())
    optimizer = torch.optim.AdamW(model.parameters())
    batches = torch.randint(0, 1000, (2, steps, 8, 32))
    if bad_step is not None:
        batches[int(bad_label), bad_step, 3, 5] = 1000
    for tokens, labels in zip(*batches.cuda(), strict=True):
        logits = model(tokens).flatten(0, 1)
        loss = nn.functional.cross_entropy(logits, labels.flatten())  # loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"{loss.item():.2f}")


def torch_healthy():
    import torch

    language_model()
    # An allocator's retry, a caught error, cuDNN's search, a side stream and a graph.
    try:
        torch.empty(1 << 42, device="cuda")
    except torch.OutOfMemoryError:
        print("too large")
    torch.backends.cudnn.benchmark = True
    convolution = torch.nn.Conv2d(3, 16, 3).cuda()
    image = torch.ones(8, 3, 32, 32, device="cuda")
    with torch.no_grad():
        with torch.cuda.stream(torch.cuda.Stream()):
            convolution(image)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = convolution(image).sum()
    graph.replay()
    print(f"{result.item():.0f}")
    loader = torch.utils.data.DataLoader(range(8), num_workers=2, pin_memory=True)
    print(sum(batch.cuda().item() for batch in loader))


def torch_compiled():
    import torch

    language_model(prepare=lambda model: torch.compile(model, mode="reduce-overhead"), steps=6)


def torch_profiled():
    import torch

    with torch.profiler.profile() as profile:
        language_model(steps=3)
    print(any(event.device_type.name == "CUDA" for event in profile.events()))


def torch_bad_token():
    language_model(bad_step=50)


def torch_bad_label():
    language_model(bad_step=50, bad_label=True)


def torch_bad_token_profiled():
    import torch

    with torch.profiler.profile():
        language_model(bad_step=2, steps=3)


def torch_product():
    """cuBLAS's kernels have clusters, and descriptors that hold addresses."""
    import torch

    left = torch.rand(1024, 1024, device="cuda", dtype=torch.bfloat16)
    print((left @ left).float().sum().item())


def torch_out_of_memory():
    import torch

    torch.ones(1 << 40, device="cuda")  # too much


def torch_exception():
    torch_healthy()
    raise ValueError("the job's own")


def jax_healthy():
    import jax
    import jax.numpy as jnp

    # Small whole numbers, so that the result does not depend on which product XLA picks.
    step = jax.jit(lambda w: (w + jax.grad(lambda v: (v @ v).sum())(w) + w @ w) % 3)
    weights = jnp.arange(65536.0).reshape(256, 256) % 5 % 3
    for _ in range(200):
        weights = step(weights)
    print(f"{weights.sum():.0f}")


def jax_out_of_memory():
    """JAX refuses this itself, so no CUDA call fails."""
    import jax.numpy as jnp

    jnp.ones((1 << 20, 1 << 18)).block_until_ready()


def cupy_healthy():
    import cupy

    values = cupy.arange(65536, dtype="float32").reshape(256, 256) / 65536
    print(f"{(values @ values).sum():.0f} {abs(cupy.fft.fft(values)).max():.0f}")
    print(cupy.sort(-values)[0, 0])


def cupy_bad_store():
    import cupy

    source = 'extern "C" __global__ void paint(float *x, long i) { x[i] = 1; }'
    paint = cupy.RawKernel(source, "paint")
    canvas = cupy.zeros(64, dtype="float32")
    paint((1,), (1,), (canvas, 1 << 33))  # paint
    print(canvas.sum())


def triton_bad_load():
    import torch
    from triton_kernel import fetch

    source = torch.zeros(64, device="cuda")
    fetch[(1,)](source, 1 << 33)  # fetch
    print(source.sum().item())


PAINT = 'extern "C" __global__ void paint(float *x, long i) {\n x[i] = 1;\n}'


def torch_overrun():
    """A custom kernel, written in Triton, runs off the end of one of two neighbouring tensors."""
    import torch
    from triton_kernel import fetch

    language_model(steps=2)
    source = torch.zeros(128, device="cuda")  # source
    neighbour = torch.ones(128, device="cuda")
    fetch[(1,)](source, 128)
    print(source.sum().item(), neighbour.sum().item())


def torch_raw_overrun():
    """The same from CUDA C: with PTX, or with an argument as machine code alone."""
    import cupy
    import torch

    options = () if sys.argv[2:] else ("-lineinfo",)
    paint = cupy.RawKernel(PAINT, "paint", options)
    canvas = torch.zeros(100, device="cuda")  # canvas
    paint((1,), (1,), (canvas.data_ptr(), 100))
    print(canvas.sum().item())


def add_one(tensor):
    tensor += 1
    print(tensor.sum().item(), flush=True)


def torch_shared():
    import torch

    tensor = torch.ones(1000, device="cuda")
    view = tensor[10:]
    child = torch.multiprocessing.get_context("spawn").Process(target=add_one, args=(tensor,))
    child.start()
    child.join()
    print(child.exitcode, view.sum().item())


def jax_overrun():
    import jax
    import jax.numpy as jnp
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    def window(start, values, part):
        part[...] = values[pallas.ds(start[0], 128)]

    shape = jax.ShapeDtypeStruct((128,), jnp.float32)
    read = pallas.pallas_call(window, out_shape=shape, compiler_params=triton.CompilerParams())
    print(jax.jit(read)(jnp.array([129]), jnp.ones(256)))


def cupy_overrun():
    import cupy

    cupy.zeros(1).sum()
    canvas = cupy.zeros(128, dtype="float32")  # cupy canvas
    neighbour = cupy.zeros(128, dtype="float32")
    cupy.RawKernel(PAINT, "paint", ("-lineinfo",))((1,), (1,), (canvas, 128))
    print(neighbour.sum())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
