"""Stalls, and what --dump and --hang-after do."""

import signal
import stat
import time

import pytest
from harness import DATA, WILD, explain, script, wait_until

HANG_DUMP = {"FAKE_DUMP": str(DATA / "dumps" / "chained_scan.core")}
FAULT_DUMP = {"FAKE_DUMP": str(DATA / "dumps" / "crop_luminance.core")}


@pytest.mark.parametrize("wait", ["sync", "wait", "poll", "sleep:2200"])
def test_stall_gives_one_notice_and_the_job_goes_on(either, wait):
    steps = f"open launch:quick_a launch:spin_for:2000 launch:quick_b {wait} print"
    result = either.script(steps, "--stall-after", "1s")
    assert (result.status, result.stdout, result.cause) == (0, "0\n", "none")
    assert result.stderr.count("the job goes on") == 1
    assert " in spin_for, on GPU 0" in result.stderr.splitlines()[0]
    assert (result.best["cause"], result.best["severity"]) == ("code.hang", "warning")
    assert result.best["kernel"] == "spin_for"


def test_repeated_stalls_of_one_kernel_give_one_notice(fake):
    result = fake.script("open repeat:40 launch:spin_for:150 sync end", "--stall-after", "50ms")
    assert (result.stderr.count("the job goes on"), len(result.findings)) == (1, 1)


def test_stall_after_a_dense_burst(either):
    steps = "open repeat:3001 launch:spin_for:0 end launch:spin_for:2000 sync"
    assert either.script(steps, "--stall-after", "1s").best["kernel"] == "spin_for"


@pytest.mark.parametrize(
    "steps",
    [
        "repeat:3001 launch:quick_a end sleep:2000",
        "repeat:20 launch:spin_for:100 end sync",
        "stream:2 repeat:300 launch:quick_a end sync stream:1 repeat:400 launch:spin_for:5 end "
        "record stream:2 join repeat:100 launch:quick_a end sync",
        "repeat:3000 launch:quick_a end repeat:40 launch:spin_for:100 end sync",
        "stream:1 launch:spin_for:2000 stream:2 repeat:22 launch:quick_a wait sleep:100 end",
    ],
)
def test_idle_or_busy_job_has_not_stalled(either, steps):
    result = either.script(f"open {steps}", "--hang-after", "1s")
    assert (result.status, result.findings) == (0, [])


def test_job_killed_during_a_stall_is_a_hang(either):
    process = either.start(script("open launch:spin_for:8000 sync"), "--stall-after", "500ms")
    wait_until(either.report_path.exists)
    assert either.saved_report()["findings"][0]["kernel"] == "spin_for"
    process.terminate()
    result = either.finish(process)
    assert (result.status, result.cause) == (-signal.SIGTERM, "code.hang")


def test_hang_after_ends_the_job_and_shows_its_threads(either):
    steps = "open block:64 launch:spin_for:9000 sync print"
    result = either.script(steps, "--hang-after", "1s", env=HANG_DUMP)
    assert (result.status, result.stdout, result.cause) == (1, "", "code.hang")
    assert "threads: " in result.evidence
    assert result.best["line"] in ((21,) if either.fake else (8, 20))


def test_sigquit_asks_for_the_dump(either):
    process = either.start(
        script("open launch:spin_for:9000 print sync"), "--hang-after", "1h", env=HANG_DUMP
    )
    process.stdout.readline()
    time.sleep(1.5)
    process.send_signal(signal.SIGQUIT)
    result = either.finish(process)
    assert (result.status, result.cause) == (1, "code.hang")
    assert "threads: " in result.evidence


def test_sigquit_with_an_idle_gpu_blames_no_kernel(either):
    process = either.start(script("open launch:quick_a sync print sleep:20000"), "--dump")
    process.stdout.readline()
    process.send_signal(signal.SIGQUIT)
    result = either.finish(process)
    assert (result.status, result.cause) == (1, "host.killed")


def test_hang_after_ends_the_job_even_without_a_dump(fake):
    result = fake.script("open launch:spin_for:20000 sync", "--hang-after", "300ms")
    assert (result.status, result.cause, result.best["kernel"]) == (1, "code.hang", "spin_for")
    assert result.check("core-dump")["status"] == "skipped"


def test_dump_stops_every_process_of_the_job(either):
    faulty = " ".join(script(f"open alloc:64 launch:store_at:{WILD} sync print"))
    wrapper = f"trap '' TERM; sleep 30 & {faulty}; sleep 30; echo went on"
    result = either.run(["sh", "-c", wrapper], "--dump", env=FAULT_DUMP)
    assert (result.status, result.stdout) == (1, "")
    assert result.best["line"] == (12 if either.fake else 15)


def test_saved_dump_is_private_and_can_be_explained(either):
    saved = either.folder / "kept.core"
    steps = f"open alloc:64 launch:store_at:{WILD} sync"
    result = either.script(steps, "--save-dump", saved, env=FAULT_DUMP)
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert explain("--json", saved).best["line"] == result.best["line"]


def test_fault_without_a_dump_falls_back_to_the_markers(fake):
    result = fake.script(f"open alloc:64 launch:store_at:{WILD} sync check", "--dump")
    assert (result.status, result.best["kernel"]) == (3, "store_at")
    assert result.check("core-dump")["status"] == "skipped"


def test_damaged_dump_falls_back_to_the_markers(fake):
    damaged = fake.folder / "cut.core"
    damaged.write_bytes((DATA / "dumps" / "crop_luminance.core").read_bytes()[:100000])
    steps = f"open alloc:64 launch:store_at:{WILD} sync"
    result = fake.script(steps, "--dump", env={"FAKE_DUMP": str(damaged)})
    assert (result.status, result.cause, result.best["kernel"]) == (1, "undetermined", "store_at")
    assert "damaged" in result.check("core-dump")["reason"]


def test_dump_is_refused_under_mps(fake):
    (fake.folder / "control").touch()
    mps = {"CUDA_MPS_PIPE_DIRECTORY": str(fake.folder)}
    result = fake.run(["echo", "ran"], "--hang-after", "1m", env=mps)
    assert (result.status, result.stdout) == (2, "")
    assert "MPS" in result.stderr


def test_dump_is_disarmed_if_the_job_starts_mps(fake):
    faulty = " ".join(script(f"open alloc:64 launch:store_at:{WILD} sync print"))
    wrapper = f"touch control; CUDA_MPS_PIPE_DIRECTORY=. {faulty}"
    result = fake.run(["sh", "-c", wrapper], "--dump", env=FAULT_DUMP)
    assert result.stdout == "700\n"
    assert "MPS" in result.check("core-dump")["reason"]


def test_persistent_kernel_does_not_doom_a_job_that_paused_once(either):
    busy = "stream:2 repeat:25 launch:quick_a wait sleep:100 end"
    steps = f"open stream:1 launch:spin_for:3500 sleep:700 {busy}"
    result = either.script(steps, "--stall-after", "400ms", "--hang-after", "2s")
    assert (result.status, result.cause) == (0, "none")


def test_without_markers_a_queue_of_short_kernels_is_not_ended(fake):
    steps = "open repeat:20 launch:spin_for:100 end sync"
    assert fake.script(steps, "--hang-after", "1s", env={"FAKE_NO_MARKERS": "1"}).status == 0


def test_stall_in_a_process_that_ended_well_is_not_blamed(fake):
    first = " ".join(script("open launch:spin_for:9000 sleep:600"))
    assert (
        fake.run(["sh", "-c", f"{first}; exit 7"], "--stall-after", "200ms").cause == "host.error"
    )


def test_time_limit_during_a_kernel_names_it(fake):
    result = fake.run(["timeout", "2", *script("open launch:spin_for:9000 sync")])
    assert (result.status, result.cause) == (124, "undetermined")
    assert [(f["cause"], f.get("kernel")) for f in result.findings] == [
        ("code.hang", "spin_for"),
        ("host.killed", None),
    ]


def test_hang_after_ends_the_job_with_no_temporary_folder(fake):
    steps = "open launch:spin_for:20000 sync"
    result = fake.script(steps, "--hang-after", "300ms", env={"TMPDIR": "/proc"})
    assert (result.status, result.cause) == (1, "code.hang")


def test_dump_that_goes_elsewhere_is_not_called_a_host_crash(fake):
    faulty = script(f"open alloc:64 launch:store_at:{WILD} sync")
    result = fake.run(["env", "CUDA_COREDUMP_FILE=mine", *faulty], "--dump", env=FAULT_DUMP)
    assert (result.cause, result.best["kernel"]) == ("undetermined", "store_at")


@pytest.mark.parametrize("options", [[], ["--dump"]])
def test_marker_does_not_make_a_stream_wait_for_the_legacy_stream(either, options):
    burst = "blocking:1 repeat:3001 launch:quick_a end"
    steps = f"open {burst} sleep:100 stream:0 launch:spin_for:3000 blocking:1 wait sleep:200 vanish"
    result = either.script(steps, *options)
    assert "before spin_for was seen to finish" in result.check("unfinished-work")["reason"]


def test_kernel_that_ends_while_the_job_is_being_stopped(fake):
    result = fake.script("open launch:spin_for:1000 sync sleep:9000", "--hang-after", "500ms")
    assert (result.status, result.cause) == (1, "code.hang")


def test_own_exit_beside_a_long_kernel_is_not_surely_a_hang(fake):
    result = fake.script("open launch:spin_for:9000 sleep:800 exit:2", "--stall-after", "300ms")
    assert result.cause == "undetermined"
    assert [finding["cause"] for finding in result.findings] == ["code.hang", "host.error"]


def test_control_c_during_a_long_kernel_is_silent(fake):
    assert fake.script("open launch:spin_for:9000 sleep:1500 raise:2").stderr == ""


def test_kernel_that_is_stuck_beside_a_moving_stream_and_is_waited_for(fake):
    moving = "stream:1 repeat:40 launch:spin_for:50 end"
    steps = f"open {moving} stream:2 launch:spin_for:1500 wait"
    result = fake.script(steps, "--stall-after", "700ms")
    assert (result.best["cause"], result.best["kernel"]) == ("code.hang", "spin_for")
