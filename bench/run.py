"""Prints what gpuwhy costs, beside the plain run and its peers. Runs of each mode alternate."""

import argparse
import os
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from operator import sub
from pathlib import Path
from random import Random
from statistics import mean, median, stdev

from builds import inspecting
from capsules import capturing, recording_opencl
from fleets import searching
from hardware import check_up, testing
from kernels import linting, scoring
from ranks import merging
from sanitizing import sanitizing

from logs import reading_logs

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUWHY_BUILD", ROOT / "build"))
GPUWHY = str(BUILD / "gpuwhy")
HELPERS = BUILD / "helpers"
PEER = "CUDA_LAUNCH_BLOCKING=1"
PEER_ROUNDS = 6  # it is slow, and far outside the noise
MODES = {
    "plain": [],
    "run": [GPUWHY, "run", "--"],
    "run --dump": [GPUWHY, "run", "--dump", "--"],
    PEER: ["env", PEER],
}

# For each mode, the times of each of its processes.
Samples = dict[str, list[list[float]]]


def alternating(rounds: int) -> Iterator[str]:
    """Each round has its own order, so that no mode always follows the same one."""
    shuffler = Random(0)
    for _ in range(rounds):
        yield from shuffler.sample(list(MODES), len(MODES))


def print_row(name: str, samples: Samples, relative: bool, aim: str = "") -> None:
    """Each turn is compared with the plain turn beside it. Each process gives the median of those
    differences, and a cell is their mean, with its standard error."""
    plain = median(chain(*samples["plain"]))
    cells = [f"{plain:.4g}"]
    for mode in list(MODES)[1:]:
        pairs = zip(samples[mode], samples["plain"], strict=True)
        medians = [median(map(sub, *pair)) for pair in pairs]
        added, error = mean(medians), stdev(medians) / len(medians) ** 0.5
        in_percent = f"{added / plain:+.1%} ± {error / plain:.1%}"
        cells.append(in_percent if relative else f"{added:+.2f} ± {error:.2f}")
    print(f"| {name} | {' | '.join(cells)} | {aim} |", flush=True)


def with_children(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def seconds_taken(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=False)
    return time.perf_counter() - start


class Workload(ExitStack):
    """Several live processes of each mode, which take short turns on the same cores.

    One process differs from the next, and one second from the next, by more than the overhead."""

    def __init__(self, command: list[str], copies: int, cores: int) -> None:
        super().__init__()
        self.processes: dict[str, list[subprocess.Popen[str]]] = defaultdict(list)
        self.cores = sorted(os.sched_getaffinity(0))[-cores:]
        for mode in alternating(copies):
            pipe = subprocess.PIPE
            process = subprocess.Popen([*MODES[mode], *command], stdin=pipe, stdout=pipe, text=True)
            self.processes[mode].append(self.enter_context(process))
        self.callback(self.end_together)

    def end_together(self) -> None:
        for process in chain(*self.processes.values()):
            assert process.stdin
            process.stdin.close()

    @staticmethod
    def ask(process: "subprocess.Popen[str]", request: str) -> float:
        assert process.stdin and process.stdout
        print(request, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    def warm_up(self, request: str) -> None:
        """Also moves each job to the chosen cores. Dozens of gpuwhys there would disturb it."""
        processes = list(chain(*self.processes.values()))
        with ThreadPoolExecutor(len(processes)) as pool:
            list(pool.map(lambda process: self.ask(process, request), processes))
        for process in processes:
            for pid in with_children(process.pid):
                if Path(f"/proc/{pid}/comm").read_text() != "gpuwhy\n":
                    for thread in Path(f"/proc/{pid}/task").iterdir():
                        os.sched_setaffinity(int(thread.name), self.cores)

    def measure(self, work: str, lead_in: int, repeats: int, rounds: int) -> Samples:
        copies = len(self.processes["plain"])
        samples: Samples = {mode: [[] for _ in range(copies)] for mode in MODES}
        for turn, mode in enumerate(alternating(rounds * copies)):
            copy = turn // len(MODES) % copies
            if mode == PEER and len(samples[mode][copy]) == PEER_ROUNDS:
                continue
            process = self.processes[mode][copy]
            self.ask(process, f"{work} {lead_in}")  # spends the markers saved up while it waited
            samples[mode][copy].append(self.ask(process, f"{work} {repeats}"))
        return samples


def kernels_and_launches(rounds: int, copies: int) -> None:
    with Workload([str(HELPERS / "five_kernels")], copies, cores=2) as workload:
        workload.warm_up("launch 5000")
        samples = workload.measure("launch", 500, 1000, 3 * rounds)
        print_row("launch, us", samples, relative=False, aim="+0.3")
        for kernel in ("saxpy", "stencil", "gemm", "reduce", "gather"):
            samples = workload.measure(kernel, 140, 100, 1)
            print_row(f"{kernel} kernel, us", samples, relative=True)


def start_up(rounds: int) -> None:
    samples: Samples = defaultdict(list)
    for mode in alternating(rounds):
        samples[mode].append([seconds_taken([*MODES[mode], str(HELPERS / "row_variance")])])
    print_row("start-up and exit, s", samples, relative=False, aim="+0.5")


def in_batches(
    python: str, batches: int, copies: int, works: dict[str, tuple[int, int, int]]
) -> dict[str, Samples]:
    """The card holds too few of PyTorch's processes at once for an error well below the aim."""
    gathered: dict[str, Samples] = {work: defaultdict(list) for work in works}
    for _ in range(batches):
        with Workload([python, str(ROOT / "bench" / "train.py")], copies, cores=4) as workload:
            for work, turns in works.items():
                workload.warm_up(f"{work} 3")
                for mode, times in workload.measure(work, *turns).items():
                    gathered[work][mode] += times
    return gathered


def training(rounds: int, batches: int, copies: int, python: str) -> None:
    samples = in_batches(python, batches, copies, {"step": (1, 3, 2 * rounds)})
    print_row("PyTorch training step, ms", samples["step"], relative=True, aim="+2%")


def collectives(rounds: int, batches: int, copies: int, python: str) -> None:
    works = {"distributed": (1, 3, 4 * rounds), "reduce": (20, 200, rounds)}
    # NCCL takes much of the card's memory.
    samples = in_batches(python, batches, max(2, copies // 2), works)
    print_row("distributed training step, ms", samples["distributed"], relative=True, aim="+2%")
    print_row("PyTorch all_reduce, us", samples["reduce"], relative=False)


def own_memory_mib(mode: str, launches: int) -> float:
    """The private and shared memory of gpuwhy and the job, at the end of the job."""
    steps = f"open repeat:{launches} launch:quick_a end sync print sleep:20000".split()
    command = [*MODES[mode], str(HELPERS / "script_linked"), *steps]
    env = {**os.environ, "SCRIPT_KERNELS": str(HELPERS)}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env
    ) as job:
        assert job.stdout
        job.stdout.readline()
        status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in with_children(job.pid))
        job.terminate()
    wanted = [line for line in status.splitlines() if line.startswith(("RssAnon", "RssShmem"))]
    return sum(int(line.split()[1]) for line in wanted) / 1024


def memory() -> None:
    for launches in (10_000, 500_000):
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
    parser.add_argument("--rounds", type=int, default=12, help="turns for each process")
    parser.add_argument("--copies", type=int, default=10, help="processes of each mode")
    parser.add_argument("--batches", type=int, default=2, help="sets of PyTorch's processes")
    parser.add_argument("--python", default="python3", help="a Python that has PyTorch")
    parser.add_argument("--cuda-gdb", default=shutil.which("cuda-gdb"), help="the peer's path")
    parser.add_argument(
        "--only",
        choices=[
            "launches",
            "training",
            "memory",
            "dumps",
            "inspect",
            "test",
            "doctor",
            "logs",
            "lint",
            "sanitize",
            "threads",
            "ranks",
            "opencl",
            "capsules",
            "fleet",
        ],
    )
    parser.add_argument("--cuobjdump", default=shutil.which("cuobjdump"), help="the peer's path")
    parser.add_argument(
        "--inspect", action="append", type=Path, default=[], help="a folder, such as a venv"
    )
    parser.add_argument("--log", action="append", type=Path, default=[], help="one more to time")
    parser.add_argument(
        "--lint", action="append", type=Path, default=[], help="a library with PTX to time"
    )
    parser.add_argument("--gpuverify", type=Path, help="the folder of its test suite")
    parser.add_argument("--cuda-memtest", help="the peer's path")
    parser.add_argument(
        "--nvbandwidth", default=shutil.which("nvbandwidth"), help="the peer's path"
    )
    parser.add_argument(
        "--compute-sanitizer", default=shutil.which("compute-sanitizer"), help="the peer's path"
    )
    parser.add_argument("--pysubgroup", help="a Python that has the peer")
    parser.add_argument("--polybench", type=Path, help="a folder of PolyBench/GPU's programs")
    parser.add_argument("dumps", nargs="*", type=Path, help="more core dumps to time")
    options = parser.parse_args()

    def wanted(part: str) -> bool:
        return options.only in (None, part)

    if subprocess.run([HELPERS / "row_variance"], capture_output=True, check=False).returncode:
        print("No GPU works here, so `gpuwhy run` and `gpuwhy test` were not measured.")
    else:
        print(f"| | {' | '.join(MODES)} | aim |\n|---|---|---|---|---|---|")
        if wanted("launches"):
            kernels_and_launches(options.rounds, options.copies)
            start_up(options.copies)
        find_torch = [
            options.python,
            "-c",
            "import importlib.util as u; assert u.find_spec('torch')",
        ]
        has_torch = not subprocess.run(find_torch, capture_output=True, check=False).returncode
        if not has_torch:
            print(f"| PyTorch training step | not measured: {options.python} has no PyTorch |")
        elif wanted("training"):
            training(options.rounds, options.batches, options.copies, options.python)
        if has_torch and wanted("ranks"):
            collectives(options.rounds, options.batches, options.copies, options.python)
        if wanted("memory"):
            memory()
        train = [options.python, str(ROOT / "bench" / "train.py")] if has_torch else None
        for part, tool in ("sanitize", "memcheck"), ("threads", "all"):
            if wanted(part):
                peer = options.compute_sanitizer
                sanitizing(GPUWHY, tool, peer, HELPERS, train, options.polybench)
        if wanted("test"):
            testing(GPUWHY, options.cuda_memtest, options.nvbandwidth)
        if wanted("doctor"):
            check_up(GPUWHY)
        if wanted("capsules"):
            capturing(GPUWHY, HELPERS)
    if wanted("opencl"):
        recording_opencl(GPUWHY, HELPERS, options.rounds // 2)
    if wanted("fleet"):
        searching(GPUWHY, options.pysubgroup)
    if wanted("logs"):
        reading_logs(GPUWHY, options.log)
    if wanted("ranks"):
        merging(GPUWHY)
    if wanted("dumps"):
        recorded = ROOT / "tests" / "data" / "dumps"
        ours = [recorded / "crop_luminance.core", recorded / "chained_scan.core"]
        reading_dumps(ours + options.dumps, options.cuda_gdb)
    if wanted("lint"):
        linting(GPUWHY, options.lint)
    if wanted("lint") and options.gpuverify:
        scoring(GPUWHY, options.gpuverify)
    if wanted("inspect"):
        inspecting(GPUWHY, options.cuobjdump, options.inspect)


if __name__ == "__main__":
    main()
