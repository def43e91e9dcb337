"""Prints what gpuwhy costs, beside the plain run and its peers. Runs of each mode alternate."""

import argparse
import os
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUWHY_BUILD", ROOT / "build"))
GPUWHY = str(BUILD / "gpuwhy")
HELPERS = BUILD / "helpers"
MODES = {
    "plain": [],
    "run": [GPUWHY, "run", "--"],
    "run --dump": [GPUWHY, "run", "--dump", "--"],
    "CUDA_LAUNCH_BLOCKING=1": ["env", "CUDA_LAUNCH_BLOCKING=1"],
}

Samples = dict[str, list[float]]


def alternating(rounds: int) -> Iterator[str]:
    """Each round starts with another mode, so that none always follows the same one."""
    names = list(MODES)
    for turn in range(rounds):
        yield from names[turn % len(names) :] + names[: turn % len(names)]


def print_row(name: str, samples: Samples, show: Callable[[float, float], str], aim: str) -> None:
    plain = median(samples["plain"])
    cells = [show(median(samples[mode]), plain) for mode in MODES]
    print(f"| {name} | {' | '.join(cells)} | {aim} |", flush=True)


def as_percent(value: float, plain: float) -> str:
    return f"{value:.4g}" if value == plain else f"{value:.4g} ({value / plain - 1:+.1%})"


def as_difference(value: float, plain: float) -> str:
    return f"{value:.2f}" if value == plain else f"{value:.2f} ({value - plain:+.2f})"


def seconds_taken(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=False)
    return time.perf_counter() - start


def kernels_and_launches(rounds: int) -> None:
    times: dict[str, Samples] = defaultdict(lambda: defaultdict(list))
    for mode in alternating(rounds):
        command = [*MODES[mode], str(HELPERS / "five_kernels"), "50"]
        for line in subprocess.check_output(command, text=True).splitlines():
            name, milliseconds = line.split()
            times[name][mode].append(float(milliseconds) * 1e3)
    print_row("launch, us", times.pop("launch"), as_difference, "+0.3")
    for name, samples in times.items():
        print_row(f"{name} kernel, us", samples, as_percent, "")


def start_up(rounds: int) -> None:
    samples: Samples = defaultdict(list)
    for mode in alternating(rounds):
        samples[mode].append(seconds_taken([*MODES[mode], str(HELPERS / "row_variance")]))
    print_row("start-up and exit, s", samples, as_difference, "+0.5")


def take_steps(trainer: "subprocess.Popen[str]", steps: int) -> float:
    assert trainer.stdin and trainer.stdout
    print(steps, file=trainer.stdin, flush=True)
    return float(trainer.stdout.readline())


def training(rounds: int, python: str, copies: int) -> None:
    """Processes differ by more than the overhead, so several of each mode take turns."""
    samples: Samples = defaultdict(list)
    with ExitStack() as stack:
        trainers: dict[str, list[subprocess.Popen[str]]] = defaultdict(list)
        for mode in alternating(copies):
            command = [*MODES[mode], python, str(ROOT / "bench" / "train.py")]
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            trainers[mode].append(stack.enter_context(process))
        for group in trainers.values():
            for trainer in group:
                take_steps(trainer, 3)
        for mode in alternating(rounds):
            for trainer in trainers[mode]:
                take_steps(trainer, 10)  # spends the markers that were saved up while it waited
                samples[mode].append(take_steps(trainer, 15))
    print_row("PyTorch training step, ms", samples, as_percent, "+2%")


def own_memory_mib(mode: str, launches: int) -> float:
    """The private and shared memory of gpuwhy and the job, at the end of the job."""
    steps = f"open repeat:{launches} launch:quick_a end sync print sleep:20000".split()
    command = [*MODES[mode], str(HELPERS / "script_linked"), *steps]
    env = {**os.environ, "SCRIPT_KERNELS": str(HELPERS)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as job:
        assert job.stdout
        job.stdout.readline()
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in [job.pid, *children])
        job.terminate()
    wanted = [line for line in status.splitlines() if line.startswith(("RssAnon", "RssShmem"))]
    return sum(int(line.split()[1]) for line in wanted) / 1024


def memory() -> None:
    for launches in (10_000, 1_000_000):
        cells = [f"{own_memory_mib(mode, launches):.1f}" for mode in list(MODES)[:3]]
        print(f"| memory after {launches:,} launches, MiB | {' | '.join(cells)} | | fixed |")


def reading_dumps(dumps: list[Path], cuda_gdb: str | None) -> None:
    print("\n| core dump | size, MB | gpuwhy explain, ms | cuda-gdb, ms |\n|---|---|---|---|")
    for dump in dumps:
        ours = median(seconds_taken([GPUWHY, "explain", str(dump)]) for _ in range(5))
        peer = "not found"
        if cuda_gdb:
            command = [cuda_gdb, "-batch", "-ex", f"target cudacore {dump}", "-ex", "bt"]
            peer = f"{median(seconds_taken(command) for _ in range(3)) * 1e3:.0f}"
        print(f"| {dump.name} | {dump.stat().st_size / 1e6:.1f} | {ours * 1e3:.1f} | {peer} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--copies", type=int, default=6, help="PyTorch processes of each mode")
    parser.add_argument("--python", default="python3", help="a Python that has PyTorch")
    parser.add_argument("--cuda-gdb", default=shutil.which("cuda-gdb"), help="the peer's path")
    parser.add_argument("--only", choices=["launches", "training", "memory", "dumps"])
    parser.add_argument("dumps", nargs="*", type=Path, help="more core dumps to time")
    options = parser.parse_args()

    def wanted(part: str) -> bool:
        return options.only in (None, part)

    if subprocess.run([HELPERS / "row_variance"], capture_output=True, check=False).returncode:
        print("No GPU works here, so the cost of `gpuwhy run` was not measured.")
    else:
        print(f"| median | {' | '.join(MODES)} | aim |\n|---|---|---|---|---|---|")
        if wanted("launches"):
            kernels_and_launches(options.rounds)
            start_up(options.rounds)
        find_torch = [options.python, "-c", "import importlib.util as u; assert u.find_spec('torch')"]
        if subprocess.run(find_torch, capture_output=True, check=False).returncode:
            print(f"| PyTorch training step | not measured: {options.python} has no PyTorch |")
        elif wanted("training"):
            training(options.rounds, options.python, options.copies)
        if wanted("memory"):
            memory()
    if wanted("dumps"):
        recorded = ROOT / "tests" / "data" / "dumps"
        ours = [recorded / "crop_luminance.core", recorded / "chained_scan.core"]
        reading_dumps(ours + options.dumps, options.cuda_gdb)


if __name__ == "__main__":
    main()
