"""Times `gpuwhy test` beside cuda_memtest and nvbandwidth, and `gpuwhy doctor`."""

import json
import re
import statistics
import subprocess
import time
from pathlib import Path

GIB = 1 << 30
PEER_SLOW_MIB = 256
# Before December 2026, cuda_memtest's stress test covered its size modulo 4 GiB.
PEER_STRESS_MIB = 4095


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def figures_of(gpuwhy: str, *options: str) -> dict[str, dict[str, float]]:
    report = json.loads(output_of(gpuwhy, "test", "--json", "--device", "0", *options))
    return {
        check["name"]: check.get("figures", {})
        for check in report["checks"]
        if check["status"] == "passed"
    }


def row(name: str, ours: str, peer: str = "", ratio: str = "", aim: str = "") -> None:
    print(f"| {name} | {ours} | {peer} | {ratio} | {aim} |", flush=True)


def peer_seconds(peer: str, mib: int, tests: range, *options: str) -> float:
    enabled = [word for test in tests for word in ("--enable_test", str(test))]
    size = "--device", "0", "--max_num_blocks", str(mib), "--num_passes", "1"
    lines = output_of(peer, "--disable_all", *enabled, *size, *options)
    return sum(map(float, re.findall(r"finished in ([\d.]+) seconds", lines)))


def beside_cuda_memtest(gpuwhy: str, peer: str) -> None:
    ours = figures_of(gpuwhy, "--only", ",".join(f"memtest{n}" for n in [*range(1, 9), 10]))
    size = ours["memtest1"]["bytes_tested"] / GIB
    own = sum(ours[f"memtest{n}"]["seconds"] for n in range(1, 9)) / size
    theirs = peer_seconds(peer, PEER_SLOW_MIB, range(1, 9)) / (PEER_SLOW_MIB / 1024)
    row("tests 1 to 8, s/GiB", f"{own:.3f}", f"{theirs:.1f}", f"{theirs / own:.0f}x", "200x")
    stress = ours["memtest10"]
    own = (2 * stress["passes"] - 1) * stress["bytes_tested"] / stress["seconds"] / 1e9
    taken = peer_seconds(peer, PEER_STRESS_MIB, range(10, 11), "--num_iterations", "1000")
    theirs = 2001 * (PEER_STRESS_MIB << 20) / taken / 1e9
    row("stress test, GB/s", f"{own:.0f}", f"{theirs:.0f}", f"{own / theirs:.2f}x", "2x")


def beside_nvbandwidth(links: dict[str, float], peer: str) -> None:
    for case, figure in ("host_to_device", "to_device"), ("device_to_host", "from_device"):
        found = re.search(r"^ *0 +([\d.]+)", output_of(peer, "-t", f"{case}_memcpy_ce"), re.M)
        own = links[f"{figure}_gb_per_s"]
        theirs = float(found[1]) if found else float("nan")
        name = f"{case.replace('_', ' ')}, GB/s"
        row(name, f"{own:.1f}", f"{theirs:.1f}", f"{own / theirs - 1:+.1%}", "within 3%")


def testing(gpuwhy: str, cuda_memtest: str | None, nvbandwidth: str | None) -> None:
    print("\n| | gpuwhy test | peer | ratio | aim |\n|---|---|---|---|---|")
    began = time.perf_counter()
    ours = figures_of(gpuwhy)
    libraries = sum(name.startswith("libraries.") for name in ours)
    row(
        f"the default test with {libraries} libraries, s",
        f"{time.perf_counter() - began:.1f}",
        aim="10",
    )
    memory, compute = ours["memory"], ours["compute"]
    for name, figure, aim in ("writing", "write_", 95), ("reading", "read_", 95), ("both", "", 87):
        rate, pins = memory[f"{figure}gb_per_s"], memory["pin_gb_per_s"]
        row(f"{name}, GB/s", f"{rate:.0f}", f"pins: {pins:.0f}", f"{rate / pins:.1%}", f"{aim}%")
    if "watts" in compute:
        watts, limit = compute["watts"], compute["limit_watts"]
        row("load, W", f"{watts:.0f}", f"limit: {limit:.0f}", f"{watts / limit:.1%}", "97%")
    if nvbandwidth:
        beside_nvbandwidth(ours["links"], nvbandwidth)
    if cuda_memtest:
        beside_cuda_memtest(gpuwhy, cuda_memtest)


def check_up(gpuwhy: str) -> None:
    print("\n| | s |\n|---|---|")
    for command in [gpuwhy, "doctor"], ["nvidia-smi", "-q"]:
        times = []
        for _ in range(7):
            began = time.perf_counter()
            output_of(*command)
            times.append(time.perf_counter() - began)
        print(f"| {Path(command[0]).name} {command[1]} | {statistics.median(times):.2f} |")
