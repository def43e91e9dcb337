"""Hardware, driver and host failures are told apart from the job's own."""

import pytest
from harness import WILD, needs_namespaces, script

FAULT = f"open alloc:64 launch:store_at:{WILD} sync check"


def logging(log, line, command):
    return ["sh", "-c", f'echo "{line}" >> {log}; exec "$@"', "sh", *command]


def xid(number, bus="1a", priority=4):
    return f"{priority},2,2,-;NVRM: Xid (PCI:0000:{bus}:00): {number}, pid=0, text"


@needs_namespaces
@pytest.mark.parametrize(
    ("number", "cause"),
    [
        (79, "hardware.fell-off-bus"),
        (48, "hardware.memory"),
        (74, "hardware.link"),
        (119, "driver.bug"),
    ],
)
def test_xid_outranks_the_fault_that_it_causes(fake, number, cause):
    result = fake.run(logging(fake.use_fake_kernel_log(), xid(number), script(FAULT)))
    assert result.cause == cause
    assert result.check("xids")["status"] == "failed"
    assert result.findings[1]["confidence"] == "possible"


@needs_namespaces
@pytest.mark.parametrize("line", [xid(79, bus="3b"), xid(79, priority=12), xid(63), xid(45)])
def test_irrelevant_xid_does_not_excuse_a_bug(fake, line):
    result = fake.run(logging(fake.use_fake_kernel_log(), line, script(FAULT)))
    assert (result.cause, result.best["confidence"]) == ("code.illegal-address", "certain")


@needs_namespaces
@pytest.mark.parametrize("number", [31, 94])
def test_another_process_xid_does_not_fail_a_healthy_job(fake, number):
    healthy = script("open launch:quick_a sync")
    result = fake.run(logging(fake.use_fake_kernel_log(), xid(number), healthy))
    assert (result.status, result.cause) == (0, "none")


@needs_namespaces
@pytest.mark.parametrize(
    ("number", "steps"), [(13, "launch:spin_for:9000"), (43, "launch:quick_a sync")]
)
def test_xid_that_names_a_bystander_is_no_fault(fake, number, steps):
    line = xid(number).replace("pid=0", "pid=$$")
    result = fake.run(logging(fake.use_fake_kernel_log(), line, script(f"open {steps}")))
    assert (result.status, result.findings) == (0, [])


@needs_namespaces
def test_process_that_dies_before_it_hears_of_its_fault(fake):
    fake.use_fake_kernel_log()
    result = fake.script(f"open alloc:64 launch:store_at:{WILD} sleep:300 raise:11")
    assert (result.cause, result.best["kernel"]) == ("code.illegal-address", "store_at")


@needs_namespaces
def test_nvml_stands_in_for_the_kernel_log(fake):
    fake.replace_kernel_log("/dev/null")
    assert fake.script(FAULT, env={"FAKE_XID": "79"}).cause == "hardware.fell-off-bus"


@needs_namespaces
def test_what_cannot_be_seen_is_said(fake):
    fake.replace_kernel_log("/dev/null")
    result = fake.script(FAULT, env={"FAKE_NO_NVML": "1"})
    assert (result.cause, result.best["confidence"]) == ("code.illegal-address", "likely")
    assert result.check("xids")["status"] == result.check("ecc")["status"] == "skipped"
    assert "Not seen" in result.stderr


def test_only_ecc_errors_from_the_jobs_lifetime_count(fake):
    assert fake.script(FAULT).check("ecc")["status"] == "passed"
    assert fake.script(FAULT, env={"FAKE_CORRECTED": "2"}).cause == "code.illegal-address"
    assert fake.script(FAULT, env={"FAKE_UNCORRECTED": "1"}).cause == "hardware.memory"


def test_real_card_is_read(gpu):
    result = gpu.script("open launch:quick_a sync")
    assert result.check("xids")["status"] == result.check("ecc")["status"] == "passed"


def test_driver_that_hangs_does_not_hang_gpuwhy(fake):
    result = fake.script(FAULT, env={"FAKE_NVML_HANGS": "1000"})
    assert (result.status, result.best["kernel"]) == (3, "store_at")
    assert "did not answer" in result.check("ecc")["reason"]


@pytest.mark.parametrize(
    ("ending", "status", "cause"),
    [
        ("exit:7", 7, "host.error"),
        ("raise:11", -11, "host.error"),
        ("raise:15", -15, "host.killed"),
        ("raise:9", -9, "host.killed"),
        ("fork raise:9", 137, "host.killed"),
    ],
)
def test_death_for_another_reason(either, ending, status, cause):
    result = either.script(f"open launch:quick_a sync {ending}")
    assert (result.status, result.cause) == (status, cause)


@needs_namespaces
def test_out_of_memory_killer(fake):
    line = "3,2,2,-;Out of memory: Killed process $$ (job) total-vm:1kB"
    result = fake.run(logging(fake.use_fake_kernel_log(), line, script("open raise:9")))
    assert (result.cause, result.best["confidence"]) == ("host.out-of-memory", "certain")


@needs_namespaces
def test_out_of_memory_kill_of_another_program_is_not_ours(fake):
    line = "3,2,2,-;Out of memory: Killed process 1 (other) total-vm:1kB"
    result = fake.run(logging(fake.use_fake_kernel_log(), line, script("open raise:9")))
    assert result.cause == "host.killed"


@needs_namespaces
def test_failure_of_another_gpu_of_the_job_does_not_excuse_a_bug(fake):
    other = " ".join(script("open:1 launch:quick_a sync"))
    command = ["sh", "-c", f'{other}; exec "$@"', "sh", *script(FAULT)]
    result = fake.run(
        logging(fake.use_fake_kernel_log(), xid(48, bus="1b"), command), env={"FAKE_GPUS": "2"}
    )
    assert (result.cause, result.best["confidence"]) == ("code.illegal-address", "likely")
    assert result.findings[1]["cause"] == "hardware.memory"


@needs_namespaces
def test_other_peoples_bugs_do_not_crowd_out_a_failing_gpu(fake):
    log = fake.use_fake_kernel_log()
    flood = fake.folder / "flood"
    lines = [xid(48)] + [xid(31, bus="3b").replace("pid=0", f"pid={n}") for n in range(1, 1200)]
    flood.write_text("\n".join(lines) + "\n")
    command = ["sh", "-c", f'cat {flood} >> {log}; exec "$@"', "sh", *script(FAULT)]
    assert fake.run(command).cause == "hardware.memory"
