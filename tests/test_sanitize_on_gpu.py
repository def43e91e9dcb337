"""`gpuwhy sanitize` on nvcc's programs and on frameworks, on a real GPU."""

import pytest
from harness import DATA, HELPERS, line_of
from test_frameworks import JOBS, SHARE_THE_GPU, job

SOURCE = DATA / "programs" / "memory_errors.cu"
OVERRUN, FREED = "code.illegal-address", "code.use-after-free"
PAST = "0 bytes past the end of a 4,000-byte buffer allocated at memory_errors.cu:"
WRITE_PAST = f"write of 4 bytes, {PAST}"
ALLOCATED = f"buffer allocated at memory_errors.cu:{line_of(SOURCE, '// allocation')}"

# case: the comment on its line, the cause, and words of the evidence
CASES = {
    "write": ("fill", OVERRUN, f"{WRITE_PAST}{line_of(SOURCE, '// allocation')}"),
    "read": ("read_at", OVERRUN, f"read of 4 bytes, {PAST}"),
    "before": ("read_at", OVERRUN, "read of 4 bytes, 4 bytes before a 4,000-byte buffer"),
    "neighbour": ("write_at", OVERRUN, ALLOCATED),
    "vector": ("vector_at", OVERRUN, "which it overruns by 8 bytes"),
    "misaligned": ("vector_at", "code.misaligned-address", "multiple of 16, and is 4 more"),
    "atomic": ("count_at", OVERRUN, f"atomic update of 4 bytes, {PAST}"),
    "shared": ("two_arrays", OVERRUN, "past the end of the 128-byte shared variable first"),
    "dynamic": ("dynamic", OVERRUN, "the launch's 128 bytes of dynamic shared memory"),
    "local": ("local", OVERRUN, "0 bytes past the end of the function's 64 bytes"),
    "variable": ("global_array", OVERRUN, "the 256-byte global variable table"),
    "constant": ("constant_array", OVERRUN, "the 32-byte constant variable weights"),
    "function": ("put", OVERRUN, WRITE_PAST),
    "function-shared": ("put", OVERRUN, "0 bytes past the end of a 32-byte array"),
    "struct": ("in_struct", OVERRUN, WRITE_PAST),
    "loaded": ("loaded", OVERRUN, WRITE_PAST),
    "chosen": ("chosen", OVERRUN, WRITE_PAST),
    "loop": ("striding", OVERRUN, PAST),
    "repeats": ("everyone", OVERRUN, "it happened 1,000,000 times"),
    "freed": ("read_at", FREED, f"and freed at memory_errors.cu:{line_of(SOURCE, '// free')}"),
    "freed-loaded": ("loaded", FREED, f"20 bytes into a freed 4,000-byte {ALLOCATED}"),
    "managed": ("write_at", OVERRUN, "0 bytes past the end of a 4,096-byte buffer"),
    "pinned": ("write_at", OVERRUN, WRITE_PAST),
    "registered": ("write_at", OVERRUN, WRITE_PAST),
    "pitched": ("write_at", OVERRUN, "0 bytes past the end of a 2,048-byte buffer"),
    "symbol": ("write_at", OVERRUN, "0 bytes past the end of a 256-byte buffer"),
    "ordered": ("write_at", OVERRUN, "0 bytes past the end of a 4,096-byte buffer"),
    "ordered-freed": ("write_at", FREED, "20 bytes into a freed 4,096-byte buffer"),
    "graph": ("write_at", OVERRUN, "it happened 2 times"),
    "graph-loaded": ("loaded", OVERRUN, WRITE_PAST),
    "graph-memory": ("write_at", OVERRUN, "0 bytes past the end of a 4,000-byte buffer"),
    "graph-node": ("write_at", OVERRUN, WRITE_PAST),
    "async-copy": ("async_copy", OVERRUN, f"read of 16 bytes, {PAST}"),
    "pool": ("write_at", OVERRUN, "0 bytes past the end of a 40-byte buffer"),
    "pool-freed": ("write_at", FREED, "8 bytes into a freed buffer"),
    "forbidden": ("write_at", OVERRUN, "write of 4 bytes, 8 bytes into a 4,000-byte buffer"),
    "reset": ("fill", OVERRUN, WRITE_PAST),
    "copy": ("copy", OVERRUN, "read of 4,004 bytes, 0 bytes into a 4,000-byte buffer"),
    "copy-rows": ("rows", OVERRUN, "which it overruns by 400 bytes"),
    "memset": ("memset", OVERRUN, "write of 4,000 bytes, 4 bytes into"),
    "copy-freed": ("stale", FREED, ALLOCATED),
    "double-free": ("twice", FREED, ALLOCATED),
    "inner-free": ("inner", "code.invalid-call", "free of an address, 4 bytes into"),
}
MEMCHECK = ("--tool", "memcheck")
CORRECT = ["correct", "tiles", "many", "share"]


def program(*cases, build=""):
    return [HELPERS / f"memory_errors{build}", *cases]


@pytest.mark.parametrize("name", CASES)
def test_error_is_found_at_its_line(checked_gpu, name):
    comment, cause, words = CASES[name]
    result = checked_gpu.run(program(f"+{name}"), *MEMCHECK)
    assert (result.status, result.cause, len(result.findings)) == (1, cause, 1)
    assert result.best["line"] == line_of(SOURCE, f"// {comment}")
    assert words in result.evidence


@pytest.mark.parametrize(
    ("build", "tool"), [("", "all"), ("", "memcheck"), ("_debug", "memcheck"), ("_bare", "all")]
)
def test_correct_program_is_unchanged(checked_gpu, build, tool):
    command = program(*CASES, *CORRECT, build=build)
    plain = checked_gpu.plain(command)
    result = checked_gpu.run(command, "--tool", tool)
    # Every thread of that kernel stores the same value.
    findings = [item for item in result.findings if not item["kernel"].startswith("everyone(")]
    assert (plain.returncode, result.status, findings) == (0, 0, [])
    assert result.stdout == plain.stdout
    covered = {fact["coverage"] for fact in result.facts("coverage")}
    partly = {"untraced-accesses", "foreign-pointer"}
    assert covered - partly == ({"no-ptx"} if build == "_bare" else {"exact"})


def test_one_run_finds_several_errors_in_a_debug_build(checked_gpu):
    names = ["write", "shared", "struct", "loaded", "function"]
    result = checked_gpu.run(program(*(f"+{name}" for name in names), build="_debug"))
    lines = [line_of(SOURCE, f"// {CASES[name][0]}") for name in names]
    assert [finding["line"] for finding in result.findings] == lines


def test_small_buffers_take_a_bounded_share_of_the_card(checked_gpu):
    result = checked_gpu.run(program("many"))
    guarding, device = result.facts("guarding")[0], result.facts("device")[0]
    assert guarding["guarded"] + guarding["padded"] == 20002
    assert guarding["guarded"] * (2 << 20) < device["total_bytes"] / 15


def test_block_and_thread(checked_gpu):
    best = checked_gpu.run(program("+write")).best
    assert (best["kernel"], best["block"], best["thread"]) == (
        "fill(int*, int)",
        [3, 0, 0],
        [232, 0, 0],
    )


@pytest.mark.parametrize(
    ("name", "cause", "kernel", "words"),
    [
        ("write", OVERRUN, "fill", "the canary behind the buffer"),
        ("far", OVERRUN, "write_at", ""),
        ("freed", FREED, "read_at", f"the kernel was given a freed 4,000-byte {ALLOCATED}"),
    ],
)
def test_machine_code_is_checked_by_guards(checked_gpu, name, cause, kernel, words):
    result = checked_gpu.run(program(f"+{name}", build="_bare"))
    assert (result.status, result.cause) == (1, cause)
    assert result.best["kernel"].startswith(f"{kernel}(")
    assert words in result.evidence
    assert "code=compute_90" in " ".join(result.report["coverage"])


def test_fault_in_a_rewritten_kernel_has_its_line(checked_gpu):
    result = checked_gpu.run([HELPERS / "faults", "nested"])
    assert result.best["line"] == line_of(DATA / "programs" / "faults.cu", "// innermost")
    assert "gpuwhy" not in result.best["kernel"]


@pytest.mark.parametrize(
    "name", ["torch_healthy", "torch_compiled", "torch_shared", "jax_healthy", "cupy_healthy"]
)
def test_healthy_framework_is_unchanged(checked_gpu, name):
    # From a cold cache, the checked forms of torch.compile's 53 kernels are slow to compile.
    result = checked_gpu.run(job(name), env=SHARE_THE_GPU, timeout=400)
    plain = checked_gpu.plain(job(name), env=SHARE_THE_GPU)
    # Triton has several threads store one value, which gets a note.
    alarms = [finding for finding in result.findings if finding["severity"] != "note"]
    assert (result.status, result.stdout, alarms) == (0, plain.stdout, [])
    assert sum(fact["guarded"] for fact in result.facts("guarding")) > 1


def test_each_of_jaxs_arrays_is_a_buffer(checked_gpu):
    result = checked_gpu.run(job("jax_overrun"))
    assert (result.status, result.cause, result.best["kernel"]) == (1, OVERRUN, "window")


@pytest.mark.parametrize(
    ("name", "arguments", "kernel", "comment", "has_line"),
    [
        ("torch_overrun", [], "fetch", "# source", True),
        ("torch_raw_overrun", [], "paint", "# canvas", True),
        ("torch_raw_overrun", ["bare"], "paint", "# canvas", False),
        ("cupy_overrun", [], "paint", "# cupy canvas", True),
    ],
)
def test_custom_kernel_in_a_framework(checked_gpu, name, arguments, kernel, comment, has_line):
    result = checked_gpu.run([*job(name), *arguments])
    assert (result.status, result.cause) == (1, OVERRUN)
    assert any(kernel in name for name in result.best.get("candidates") or [result.best["kernel"]])
    assert " bytes past the end of a" in result.evidence
    assert f"allocated at jobs.py:{line_of(JOBS, comment)}" in result.evidence
    assert ("line" in result.best) == has_line
