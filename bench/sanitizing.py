"""Times `gpuwhy sanitize` beside the plain run and compute-sanitizer."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median

KERNELS = ("saxpy", "stencil", "gemm", "reduce", "gather")
PEER_TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]
Asker = Callable[[str], float]


def start(stack: ExitStack, command: list[str]) -> Asker:
    """A workload that answers each line of input with a time."""
    pipe = subprocess.PIPE
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

    def ask(request: str) -> float:
        assert process.stdin and process.stdout
        print(request, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return ask


def row(name: str, plain: float, ours: float, peer: float | None, aim: str = "") -> None:
    beside = f"{peer / plain:.1f}x | {peer / ours:.0f}x" if peer else " | "
    print(f"| {name} | {plain:.4g} | {ours / plain:.2f}x | {beside} | {aim} |", flush=True)


def summary(name: str, rows: list[tuple[float, float, float | None]], aim: str) -> None:
    peers = [peer for _, _, peer in rows if peer]
    plain, ours = (geometric_mean(times[i] or 0 for times in rows) for i in (0, 1))
    peer = geometric_mean(peers) if len(peers) == len(rows) else None
    row(f"{name}: geometric mean", plain, ours, peer, aim)


class Sanitizers:
    def __init__(self, gpuwhy: str, tool: str, peer: str | None, folder: Path) -> None:
        self.aim, self.worst = ("1.2x", "2x") if tool == "memcheck" else ("5x", "")
        self.report = folder / "report.json"
        self.ours = [gpuwhy, "sanitize", "--tool", tool, "--report", str(self.report)]
        self.ours += ["--log-file", os.devnull, "--"]
        tools = ["memcheck"] if tool == "memcheck" else PEER_TOOLS
        self.peers = [[peer, "--tool", name, "--log-file", os.devnull] for name in tools if peer]
        # Its racecheck takes minutes for one launch of the larger workloads.
        self.peer = self.peers[0] if len(self.peers) == 1 else None

    def note_on_last_run(self, exact: bool) -> str:
        report = json.loads(self.report.read_text())
        levels = {fact["coverage"] for fact in report["facts"] if fact["kind"] == "coverage"}
        levels |= {fact["trouble"] for fact in report["facts"] if fact["kind"] == "gap"}
        found = f" (found {report['findings'][0]['cause']})" if report["findings"] else ""
        return found + (f" (NOT all exact: {levels})" if exact and levels != {"exact"} else "")

    def steady(
        self, command: list[str], works: dict[str, tuple[int, int]]
    ) -> dict[str, tuple[float, float, float | None]]:
        """`works` gives each its repeats, and the peer's. The two fast ones take turns."""
        times = {}
        with ExitStack() as stack:
            askers = [start(stack, [*prefix, *command]) for prefix in ([], self.ours)]
            if self.peer:
                askers.append(start(stack, [*self.peer, *command]))
            for work, (repeats, peer_repeats) in works.items():
                warm_ups = [f"{work} {repeats}"] * 2 + [f"{work} 1"]
                with ThreadPoolExecutor(len(askers)) as pool:
                    list(pool.map(lambda ask, request: ask(request), askers, warm_ups))
                turns = [[ask(f"{work} {repeats}") for ask in askers[:2]] for _ in range(7)]
                peer = askers[2](f"{work} {peer_repeats}") if self.peer else None
                times[work] = (median(t[0] for t in turns), median(t[1] for t in turns), peer)
        return times

    def five_kernels(self, program: Path) -> None:
        works = {**dict.fromkeys(KERNELS, (200, 5)), "launch": (5000, 500)}
        times = self.steady([str(program)], works)
        note = self.note_on_last_run(exact=True)
        for kernel in KERNELS:
            row(f"{kernel} kernel, us{note}", *times[kernel], self.worst)
        summary("five kernels", [times[kernel] for kernel in KERNELS], self.aim)
        row("launch, us", *times["launch"])

    def training(self, command: list[str]) -> None:
        times = self.steady(command, {"step": (20, 2)})["step"]
        row(f"PyTorch training step, ms{self.note_on_last_run(exact=False)}", *times, "1.5x")

    def whole_process(self, command: list[str]) -> None:
        def seconds(prefix: list[str]) -> float:
            began = time.perf_counter()
            done = subprocess.run([*prefix, *command], capture_output=True, env=env, check=False)
            return float("nan") if done.returncode else time.perf_counter() - began

        env = {**os.environ, "CUDA_CACHE_PATH": str(self.report.with_name("cache"))}
        plain = min(seconds([]) for _ in range(2))
        cold, warm = seconds(self.ours), seconds(self.ours)
        peer = sum(map(seconds, self.peers)) or None
        row(f"{Path(command[0]).name}, whole process with a cold cache, s", plain, cold, peer)
        row(f"{Path(command[0]).name}, whole process with a warm cache, s", plain, warm, peer)

    def polybench(self, folder: Path) -> None:
        def milliseconds(command: list[str]) -> float:
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            found = re.search(r"GPU Time in seconds:\s*([\d.]+)", done.stdout)
            return float(found[1]) * 1e3 if found else float("nan")

        rows = []
        for program in map(str, sorted(folder.iterdir())):
            plain, ours = milliseconds([program]), milliseconds([*self.ours, program])
            rows.append((plain, ours, milliseconds([*self.peer, program]) if self.peer else None))
            row(
                f"{Path(program).name}, ms{self.note_on_last_run(exact=True)}",
                *rows[-1],
                self.worst,
            )
        summary("PolyBench/GPU", rows, self.aim)


def sanitizing(
    gpuwhy: str,
    tool: str,
    peer: str | None,
    helpers: Path,
    train: list[str] | None,
    polybench: Path | None,
) -> None:
    print(f"\n| | plain | gpuwhy sanitize --tool {tool} | compute-sanitizer | ratio | aim |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        sanitizers = Sanitizers(gpuwhy, tool, peer, Path(folder))
        sanitizers.five_kernels(helpers / "five_kernels")
        sanitizers.whole_process([str(helpers / "thread_errors"), "tiles", "ticket", "groups"])
        if train:
            sanitizers.training(train)
        if polybench:
            sanitizers.polybench(polybench)
