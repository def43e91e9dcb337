"""`gpuwhy sanitize` on a scripted job. The fake driver plays a twin's checks with the real
functions that twins call, but only a GPU runs the rewritten PTX."""

import json
import os
import shlex
import sys

import pytest
from harness import DATA, HELPERS, ROOT, ask, explain, line_of, script

KERNELS = DATA / "programs" / "script_kernels.cu"
OVERRUN, FREED = "code.illegal-address", "code.use-after-free"
EXACT, BARE = "open load:checked alloc:4000", "open load:bare alloc:4000"
PAST = f"{EXACT} launch:store_at:buffer+4000 sync"


def coverage(result):
    return {fact["coverage"]: fact["launches"] for fact in result.facts("coverage")}


def test_correct_job_passes_and_says_what_was_covered(checked):
    result = checked.script(f"{EXACT} launch:store_at:buffer+3996 fetch:buffer+3996:4 free check")
    assert (result.status, result.stdout, result.findings) == (0, "1\n", [])
    assert coverage(result) == {"exact": 1}
    assert result.check("memcheck")["status"] == "passed"
    assert "Checked    exactly: 1 kernel in 1 launch" in result.stderr
    tools = ["racecheck", "synccheck", "initcheck"]
    assert [result.check(tool)["status"] for tool in tools] == ["passed"] * 3


@pytest.mark.parametrize("variant", ["linked", "per_thread", "resolved"])
def test_overrun_is_one_finding_with_a_count(checked, variant):
    steps = f"{EXACT} repeat:300 launch:store_at:buffer+4000 end sync check"
    result = checked.script(steps, variant=variant)
    assert (result.status, result.cause, len(result.findings)) == (1, OVERRUN, 1)
    assert (result.best["kernel"], result.best["count"]) == ("store_at", 300)
    assert result.best["line"] == line_of(KERNELS, "(address) = 1; }")
    words = "write of 4 bytes, 0 bytes past the end of a 4,000-byte buffer allocated at script.c:"
    assert words in result.evidence
    assert "it happened 300 times" in result.evidence
    assert result.check("memcheck")["status"] == "failed"


@pytest.mark.parametrize(
    ("steps", "cause", "words"),
    [
        ("launch:store_at:buffer-4", OVERRUN, "4 bytes before a 4,000-byte buffer"),
        ("launch:store_at:buffer+2", "code.misaligned-address", "is 2 more than one"),
        ("point:buffer+4000 launch:store_via:buffer", OVERRUN, "0 bytes past the end of a 4,000"),
        ("free launch:store_at:buffer+8", FREED, "8 bytes into a freed 4,000-byte buffer"),
        ("free free", FREED, "and freed at script.c:"),
        ("free:buffer+8", "code.invalid-call", "8 bytes into a 4,000-byte buffer"),
        ("fetch:buffer:4001", OVERRUN, "which it overruns by 1 byte"),
        ("clear:buffer+4000:1", OVERRUN, "write of 1 byte, 0 bytes past the end"),
        ("free fetch:buffer:4", FREED, "read of 4 bytes, 0 bytes into a freed"),
        (
            "stream:1 capture launch:store_at:buffer+4004 instantiate replay",
            OVERRUN,
            "4 bytes past",
        ),
    ],
)
def test_kinds_of_error(checked, steps, cause, words):
    result = checked.script(f"{EXACT} {steps} sync")
    assert (result.status, result.stdout, result.cause, len(result.findings)) == (1, "", cause, 1)
    assert words in result.evidence


def test_one_site_can_overrun_and_use_freed_memory(checked):
    result = checked.script(f"{PAST} free launch:store_at:buffer sync")
    assert [finding["cause"] for finding in result.findings] == [OVERRUN, FREED]


def test_finding_outlives_a_killed_process(checked):
    result = checked.script(f"{EXACT} repeat:5 launch:store_at:buffer+4000 end poll raise:9")
    assert (result.status, result.cause) == (-9, OVERRUN)
    assert "4,000-byte buffer allocated at script.c" in result.evidence
    assert "at least 4 times" in result.evidence


@pytest.mark.parametrize("ending", ["", "free"])
@pytest.mark.parametrize("env", [{}, {"FAKE_NO_MAPPING": "1"}])
def test_canary_shows_an_overrun_by_machine_code(checked_fake, ending, env):
    result = checked_fake.script(f"{BARE} launch:store_at:buffer+4008 sync {ending}", env=env)
    assert (result.status, result.cause, result.best["kernel"]) == (1, OVERRUN, "store_at")
    assert "write of 4 bytes, 8 bytes past the end of a 4,000-byte buffer" in result.evidence
    assert "build with -gencode arch=compute_90,code=compute_90" in result.report["coverage"][0]


@pytest.mark.parametrize("steps", ["launch:store_at:buffer+4096", "free launch:store_at:buffer"])
def test_guard_pages_make_machine_code_fault(checked_fake, steps):
    result = checked_fake.script(f"{BARE} {steps} sync print")
    assert (result.status, result.stdout, result.best["kernel"]) == (1, "700\n", "store_at")


def test_machine_code_alone_is_no_pass(checked_fake):
    result = checked_fake.script(f"{BARE} launch:store_at:buffer sync")
    assert (result.status, result.check("memcheck")["status"]) == (0, "skipped")


def test_ptx_comes_from_a_cubin_with_line_tables(checked_fake):
    result = checked_fake.script("open alloc:4000 launch:store_at:buffer+4000 sync")
    assert result.best["line"] == line_of(KERNELS, "(address) = 1; }")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_kernels_that_were_looked_up_together_compile_together(checked_fake):
    steps = "open alloc:4000 launch:store_at:buffer sync"
    assert coverage(checked_fake.script(steps, env={"FAKE_COMPILE_TOGETHER": "1"})) == {"exact": 1}


def test_kernels_of_a_module_that_is_gone_are_not_compiled(checked_fake):
    result = checked_fake.script(f"{BARE} launch:quick_a sync", env={"FAKE_LOAD_MS": "900000"})
    assert (result.status, coverage(result)) == (0, {"no-ptx": 1})


def test_driver_without_libraries_still_checks(checked_fake):
    result = checked_fake.script(PAST, env={"FAKE_CUDA_VERSION": "11080"})
    assert (result.cause, coverage(result)) == (OVERRUN, {"exact": 1})


def test_slow_compile_is_no_stall(checked_fake):
    steps = "open launch:spin_for:300 sync"
    options = ["--hang-after", "1s", "--kernel-name", "kns=spin_for"]
    result = checked_fake.script(steps, *options, env={"FAKE_LOAD_MS": "1500"})
    assert (result.status, result.findings, result.facts("stall")) == (0, [], [])


@pytest.mark.parametrize(
    ("env", "why"),
    [
        ({"FAKE_REFUSE_PTX": "1"}, "refused-ptx"),
        ({"FAKE_REFUSE_TWINS": "1"}, "no-room"),
        ({"FAKE_GPUS": "2", "FAKE_CAPABILITIES": "90 80"}, "mixed-gpus"),
    ],
)
def test_kernel_that_cannot_be_checked_runs_as_it_was(checked_fake, env, why):
    result = checked_fake.script(f"{EXACT} launch:store_at:buffer check fetch:buffer:4", env=env)
    assert (result.status, result.stdout, result.findings) == (0, "1\n", [])
    assert coverage(result) == {why: 1}


@pytest.mark.parametrize(
    ("stores", "options", "way"),
    [(5000, [], "exact"), (6000, [], "too-large"), (6000, ["--kernel-name", "kns=store"], "exact")],
)
def test_huge_kernel_is_compiled_only_on_request(checked_fake, tmp_path, stores, options, way):
    (tmp_path / "script_kernels.fatbin").write_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry store_at(.param .u64 a) {\n"
        f".reg .b64 %d; ld.param.u64 %d, [a]; {'st.global.u32 [%d], 1;' * stores} ret; }}\n"
    )
    steps = "open alloc:4000 launch:store_at:buffer sync"
    result = checked_fake.script(steps, *options, env={"SCRIPT_KERNELS": str(tmp_path)})
    assert (result.status, coverage(result)) == (0, {way: 1})


def test_small_buffers_do_not_exhaust_the_card(checked_fake):
    result = checked_fake.script("open repeat:2000 alloc:100 check end alloc:900000000 check")
    assert result.status == 0
    assert (result.facts("guarding")[0]["guarded"], result.findings) == (33, [])


def test_pool_gives_way_to_a_large_buffer(checked_fake):
    steps = "open repeat:20000 alloc:3000 free check end alloc:1060000000 check"
    result = checked_fake.script(steps)
    assert (result.status, result.findings) == (0, [])


def test_tables_for_loaded_pointers_go_round(checked):
    work = "repeat:1500 alloc:64 point:buffer launch:store_via:buffer free end"
    result = checked.script(f"{EXACT} {work} alloc:64 point:buffer+64 sync launch:store_via:buffer")
    assert (result.cause, result.best["count"]) == (OVERRUN, 1)


def test_graph_that_never_runs_is_no_pass(checked_fake):
    result = checked_fake.script(f"{EXACT} stream:1 capture launch:store_at:buffer instantiate")
    assert result.check("memcheck")["reason"] == "no kernel ran"


def test_threads_allocate_and_launch_at_once(checked):
    work = "repeat:200 alloc:1000 launch:store_at:buffer+996 check free check end"
    result = checked.script(f"{EXACT} threads:4 {work} end sync")
    assert (result.status, result.findings, coverage(result)) == (0, [], {"exact": 800})


@pytest.mark.parametrize("variant", ["linked", "resolved"])
def test_guarded_buffer_is_shared_with_another_process(checked, variant):
    child = script("open load:checked receive check launch:store_at:buffer+8 sync", variant)
    result = checked.script(
        f"{EXACT} share check shell check fetch:buffer+8:4",
        env={"SCRIPT_SHELL": shlex.join(child)},
        variant=variant,
    )
    assert (result.status, result.stdout, result.findings) == (0, "1\n", [])


def test_leaks_on_request(checked):
    steps = f"{EXACT} free repeat:3 alloc:100 end"
    assert checked.script(steps).findings == []
    result = checked.script(steps, "--leak-check", "full")
    assert (result.status, result.cause) == (1, "code.leak")
    assert result.best["summary"].startswith("Leak of 300 bytes in 3 buffers allocated at script.c")
    killed = checked.script(f"{steps} vanish", "--leak-check=full")
    assert (killed.findings, killed.check("leaks")["status"]) == ([], "skipped")


@pytest.mark.parametrize(
    ("options", "checked_launches"),
    [
        (["--kernel-name", "kns=store"], 3),
        (["--kernel-name", "kne=store"], 0),
        (["--kernel-name", "kne=store_at", "--kernel-name", "kne=quick_a"], 4),
        (["--kernel-name", "kns=store,regex=_(at|x){1,2}$"], 3),
        (["--kernel-name", "kns=STORE"], 0),
        (["--kernel-name-exclude", "regex=^store"], 1),
        (["--launch-skip", "1"], 3),
        (["--launch-skip=1", "--launch-count=2"], 2),
        (["--kernel-name", "kns=store", "--launch-skip", "1"], 2),
    ],
)
def test_choosing_launches(checked_fake, options, checked_launches):
    steps = f"{EXACT} launch:quick_a repeat:3 launch:store_at:buffer end sync"
    launches = coverage(checked_fake.script(steps, *options))
    assert (launches.get("exact", 0), sum(launches.values())) == (checked_launches, 4)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("access:store_at", 0),
        ("\ufeff# known\r\nACCESS: script_kernels.cu:15\r\n", 0),
        ("access:script_kernels.cu:1\nleak:*", 1),
        ('<?xml version="1.0"?>\n<ComputeSanitizerOutput></ComputeSanitizerOutput>', 1),
    ],
)
def test_suppressions(checked_fake, text, status):
    (checked_fake.folder / "known").write_text(text)
    result = checked_fake.script(PAST, "--suppressions", "known")
    assert (result.status, "suppressed: 1 finding" in result.stderr) == (status, not status)


def test_exit_status(checked_fake):
    assert checked_fake.script(PAST, "--error-exitcode", "7").status == 7
    assert checked_fake.script(PAST, "--error-exitcode=0").status == 0
    assert checked_fake.script(f"{PAST} exit:5", "--error-exitcode", "7").status == 5


def test_log_file_and_print_limit(checked_fake):
    options = ["--log-file", "log-%q{WHO}.txt", "--print-limit", "1"]
    result = checked_fake.script(f"{PAST} free free", *options, env={"WHO": "me"})
    log = (checked_fake.folder / "log-me.txt").read_text()
    assert (result.stderr, log.count("Evidence")) == ("", 1)
    assert "Also       Double free" in log


def test_stall_notice_goes_to_the_log_file(checked_fake):
    steps = "open load:bare launch:spin_for:1500 sync"
    result = checked_fake.script(steps, "--log-file", "log", "--hang-after", "200ms")
    assert "ending the job" in (checked_fake.folder / "log").read_text()
    assert "ending the job" not in result.stderr


def test_saved_report_gives_the_same_findings(checked_fake):
    result = checked_fake.script(f"{PAST} free free", "--report", "saved.md")
    again = explain("--json", checked_fake.report_path)
    assert (again.findings, again.report["coverage"]) == (
        result.findings,
        result.report["coverage"],
    )
    assert "## Checked" in (checked_fake.folder / "saved.md").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tool", "mem"], "expected all, memcheck, racecheck"),
        (["--kernel-name", "blur"], "expected kns=PART"),
        (["--kernel-name", "regex=("], "not a regular expression"),
        (["--launch-skip", "-1"], "expected a whole number"),
        (["--error-exitcode", "256"], "up to 255"),
        (["--leak-check", "yes"], "expected full or no"),
        (["--suppressions", "/no/such"], "/no/such"),
        (["--log-file", "/no/such/log"], "/no/such/log"),
    ],
)
def test_wrong_option_runs_nothing(options, words):
    result = ask("sanitize", *options, "--", "echo", "ran")
    assert (result.status, result.stdout) == (2, "")
    assert words in result.stderr


def test_pytorch_cache_is_off_but_for_graphs_and_sharing(checked_fake):
    job = [sys.executable, ROOT / "tests" / "fake" / "torch_job.py", HELPERS / "fake"]
    result = checked_fake.run(job)
    assert json.loads(result.stdout) == {
        "cache at first": False,
        "shared from": "cache",
        "cache after sharing": False,
        "out of memory is caught": True,
        "other errors are caught as such": False,
        "cache in a graph": True,
    }
    assert result.check("tensors")["status"] == "skipped"
