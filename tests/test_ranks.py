"""Jobs of several ranks, on the fake driver and a fake NCCL."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
from harness import DATA, GPUWHY, HELPERS, ROOT, explain, line_of, script, wait_until
from slurm import needs_slurm

LAUNCHER = [sys.executable, "-S", ROOT / "tests" / "fake" / "launcher.py"]
STEP = "launch:quick_a reduce:1000 broadcast:8 reduce:50"
START = f"open meet repeat:5 {STEP} wait end"
END = "await:1200 leave"
TROUBLES = {
    "skips": (
        f"launch:quick_a 1!reduce:1000 broadcast:8 reduce:50 {END}",
        "code.collective-mismatch",
    ),
    "resizes": (f"1=reduce:999 1!reduce:1000 {END}", "code.collective-mismatch"),
    "leaves": (f"1=leave 1=exit:0 {STEP} {END}", "code.collective-mismatch"),
    "sleeps": (f"1=sleep:20000 {STEP} {END}", "code.hang"),
    "is killed": (f"1=raise:9 {STEP} {END}", "host.killed"),
    "crashes": (f"1=raise:11 {STEP} {END}", "host.error"),
    "exits": (f"1=exit:3 {STEP} {END}", "host.error"),
    "faults": (f"1=launch:store_at:8 1=sync 1=check {STEP} {END}", "code.illegal-address"),
    "spins": (f"1=launch:spin_for:20000 {STEP} 1=sync {END}", "code.hang"),
}


def around(machine, steps, *options, ranks=3, variant="rank", **env):
    options = ("--stall-after", "400ms", *options)
    return machine.run(
        [*LAUNCHER, *script(steps, variant)], *options, env={"RANKS": str(ranks), **env}
    )


def watcher(machine):
    (machine.folder / "reports").mkdir(exist_ok=True)
    return [GPUWHY, "run", "--stall-after", "400ms", "--report", "reports/%r.json", "--"]


def inside(machine, steps, ranks=3, **env):
    command = [*LAUNCHER, *watcher(machine), *script(steps, "rank")]
    machine.plain(command, env={"RANKS": str(ranks), **env})
    return merged(machine)


def merged(machine):
    result = explain("--json", machine.folder / "reports")
    print(explain(machine.folder / "reports").stdout)
    return result


def blamed(result):
    assert len([item for item in result.findings if item["severity"] == "error"]) == 1
    return result.cause, result.best.get("rank")


def edit_report(path, change):
    report = json.loads(path.read_text())
    for fact in report["facts"]:
        change(fact)
    path.write_text(json.dumps(report))


def set_clock(path, host, seconds):
    def change(fact):
        fact.update({key: time + seconds for key, time in fact.items() if key.endswith("time")})
        if "host" in fact:
            fact["host"] = host

    edit_report(path, change)


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize(("how", "ranks"), [(around, 2), (inside, 3)])
def test_guilty_rank_is_named(fake, trouble, how, ranks):
    steps, cause = TROUBLES[trouble]
    result = how(fake, f"{START} {steps}", ranks=ranks)
    assert blamed(result) == (cause, 1)


def test_sleeper_comes_with_its_stack_and_the_others_as_waiting(fake):
    result = around(fake, f"{START} {TROUBLES['sleeps'][0]}", variant="resolved")
    assert result.best["summary"].startswith(
        "Rank 1 never arrived at collective 16 (all_reduce of 1000 float32"
    )
    assert "ranks 0, 2: waiting in collective 16" in result.evidence
    assert "usleep" in result.evidence
    assert "run_steps" in " ".join(result.best["stack"])


PYTHON_RANK = """
import ctypes, os, sys, time

def entrée(job, *steps):
    words = [b"job", *(step.encode() for step in steps), None]
    job.main(len(words) - 1, (ctypes.c_char_p * len(words))(*words))

def save_checkpoint():
    for _ in range(3):
        pass
    time.sleep(  # saving
        20)

job = ctypes.CDLL(sys.argv[1])
entrée(job, "open", "meet", "reduce:4", "wait")
if os.environ["RANK"] == "1":
    save_checkpoint()  # called
entrée(job, "reduce:4", "await:1200")  # second
"""


def test_python_rank_with_nccl_outside_the_global_scope(fake):
    program = fake.folder / "träin.py"
    program.write_text(PYTHON_RANK)
    command = [*LAUNCHER, sys.executable, program, HELPERS / "libscript_rank_plugin.so"]
    result = fake.run(command, "--stall-after", "400ms", env={"RANKS": "2"})
    assert blamed(result) == ("code.hang", 1)
    assert result.best["python_stack"] == [
        f"träin.py:{line_of(program, '# saving')} in save_checkpoint",
        f"träin.py:{line_of(program, '# called')} in <module>",
    ]
    assert "in entrée" in result.best["summary"]


def test_job_without_nccl_does_not_find_one(fake):
    probe = "import ctypes; print(hasattr(ctypes.CDLL(None), 'ncclAllReduce'))"
    assert fake.run([sys.executable, "-c", probe]).stdout == "False\n"


def test_mismatch_that_passes_in_silence_is_found_long_after(fake):
    steps = f"{START} launch:quick_a 2=reduce:7 2!reduce:1000 broadcast:8 reduce:50"
    steps += f" repeat:700 {STEP} end sync"
    result = around(fake, steps)
    assert (result.status, *blamed(result)) == (1, "code.collective-mismatch", 2)
    assert result.best["summary"] == "Rank 2 passes another size or setting to collective 16"
    assert "rank 2: all_reduce of 7 float32" in result.evidence


def test_two_ranks_that_differ_from_the_start_are_both_named(fake):
    result = around(fake, "open meet 0=reduce:1 1=reduce:2 sync", ranks=2)
    assert blamed(result) == ("code.collective-mismatch", None)
    assert result.best["summary"] == "Ranks 0-1 disagree on collective 1"


def test_refused_call_is_no_mismatch(fake):
    result = around(fake, f"{START} 1=misuse:5 {STEP} sync")
    assert (result.status, result.stdout, result.findings) == (0, "refused\n", [])


def test_long_pause_is_no_error_and_does_not_end_the_job(fake):
    steps = f"{START} 0=sleep:1600 {STEP} launch:quick_b sync leave"
    result = around(fake, steps, "--hang-after", "100ms")
    assert (result.status, result.cause) == (0, "none")
    assert [(item["severity"], item["rank"]) for item in result.findings] == [("note", 0)]
    assert result.stderr.count("gpuwhy: ") == 1
    assert "rank 0 has not arrived at collective 16" in result.stderr


def test_healthy_job_is_silent_and_its_collectives_pass(fake):
    result = around(
        fake, f"{START} split:2 use:1 reduce:3 0=send:5:1 1=recv:5:0 sync leave", ranks=4
    )
    assert (result.status, result.stderr, result.findings) == (0, "", [])
    assert result.check("collectives")["status"] == "passed"
    assert len({fact["communicator"] for fact in result.facts("communicator")}) == 3


def test_collective_timeout_ends_the_job(fake):
    result = around(fake, f"{START} 2=sleep:20000 {STEP} sync", "--collective-timeout", "1s")
    assert (result.status, *blamed(result)) == (1, "code.hang", 2)


def test_hang_after_still_ends_a_rank_whose_own_kernel_spins(fake):
    result = around(fake, f"{START} 2=launch:spin_for:20000 {STEP} sync", "--hang-after", "500ms")
    assert (*blamed(result), result.best["kernel"]) == ("code.hang", 2, "spin_for")
    assert "ranks 0-1: waiting" in result.evidence


def test_waits_are_followed_through_communicators(fake):
    steps = f"{START} split:2 3=sleep:20000 use:1 reduce:9 wait use:0 reduce:5 2=sync await:1200"
    assert blamed(around(fake, steps, ranks=4)) == ("code.hang", 3)


def test_waits_are_followed_along_a_pipeline(fake):
    steps = f"{START} 0=sleep:20000 0=send:4:1 1=recv:4:0 1=wait 1=send:4:2 2=recv:4:1 await:1200"
    assert blamed(around(fake, steps)) == ("code.hang", 0)


def test_ranks_that_wait_for_each_other(fake):
    result = around(fake, f"{START} 0=recv:4:1 1=recv:4:0 await:1200", ranks=2)
    assert blamed(result) == ("code.collective-mismatch", None)
    assert "rank 0 waits for rank 1" in result.evidence


def test_transfers_of_different_sizes(fake):
    result = around(fake, f"{START} 0=send:4:1 1=recv:8:0 sync", ranks=2)
    assert result.best["summary"] == "Ranks 0 and 1 disagree on the size of a transfer"


def test_rank_that_never_joins(fake):
    result = around(fake, "open 1=sleep:20000 meet", "--collective-timeout", "1s")
    assert blamed(result) == ("code.hang", 1)
    assert "set-up of a communicator" in result.best["summary"]


def test_no_rank_is_blamed_for_the_network(fake):
    result = around(fake, f"open meet repeat:5 {STEP} end await:1200", FAKE_CUT_NETWORK="1")
    assert (result.cause, result.best["cause"]) == ("undetermined", "setup.network")
    assert "rank" not in result.best


def test_no_rank_is_blamed_when_all_are_cancelled(fake):
    command = [*LAUNCHER, *script(f"{START} print repeat:9999 {STEP} wait sleep:1 end", "rank")]
    job = fake.start(command, env={"RANKS": "3"}, start_new_session=True)
    for _ in range(3):
        job.stdout.readline()
    time.sleep(0.1)
    fake.plain(["kill", "-TERM", "--", f"-{job.pid}"])
    assert blamed(fake.finish(job)) == ("host.killed", None)


def cancel(machine, command, seconds, *options):
    job = machine.start([*LAUNCHER, *command], *options, env={"RANKS": "2"}, start_new_session=True)
    for _ in range(2):
        job.stdout.readline()
    time.sleep(seconds)
    os.killpg(job.pid, signal.SIGTERM)
    return machine.finish(job)


@pytest.mark.parametrize(("stall", "confidence"), [("400ms", "possible"), ("50ms", "likely")])
def test_wait_cut_short_from_outside_may_be_a_checkpoint(fake, stall, confidence):
    job = script(f"{START} print 0=sleep:20000 {STEP} sync", "rank")
    best = cancel(fake, job, 1.3, "--stall-after", stall).best
    assert (best["cause"], best["confidence"], best["rank"]) == ("code.hang", confidence, 0)


OBEDIENT_RANK = """
import ctypes, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(int(sys.argv[2])))
job = ctypes.CDLL(sys.argv[1])
def do(steps):
    words = [b"job", *steps.encode().split(), None]
    job.main(len(words) - 1, (ctypes.c_char_p * len(words))(*words))
do("open meet reduce:4 wait print 0=sleep:300 0=reduce:4 0=await:1100")
time.sleep(20)
"""


@pytest.mark.parametrize("status", ["0", "143"])
def test_rank_that_obeys_a_signal_first_is_not_blamed(fake, status):
    # The shell stays, as a scheduler does, while rank 0 waits for the one that has obeyed.
    job = [sys.executable, "-c", OBEDIENT_RANK, HELPERS / "libscript_rank_plugin.so", status]
    shell = ["sh", "-c", 'trap : TERM; RANK=1 "$@" & RANK=0 "$@"; exit 1', "sh", *job]
    run = fake.start(shell, "--stall-after", "400ms", env={"RANKS": "2"}, start_new_session=True)
    for _ in range(2):
        run.stdout.readline()
    os.killpg(run.pid, signal.SIGTERM)
    result = fake.finish(run)
    assert result.facts("collective-wait")
    assert [item for item in result.findings if "rank" in item] == []


def test_abort_long_after_a_checkpoint_is_a_crash(fake):
    steps = f"{START} 0=sleep:700 repeat:5 {STEP} wait end 2=raise:6 {STEP} sync"
    assert blamed(around(fake, steps)) == ("host.error", 2)


def test_abort_just_after_a_long_wait_is_the_watchdogs(fake):
    steps = f"{START} 0=sleep:700 {STEP} wait sleep:60 2=raise:6 sleep:20000"
    assert blamed(around(fake, steps)) == ("code.hang", 0)


BESIDE_RECEIVE = f"{START} stream:1 1=recv:4:0 stream:2 repeat:40 {STEP} wait sleep:30 end"


def test_receive_left_open_beside_work_is_no_wait(fake):
    result = around(fake, f"{BESIDE_RECEIVE} 0=send:4:1 sync", "--collective-timeout", "800ms")
    assert (result.status, result.findings) == (0, [])


@pytest.mark.parametrize(
    ("step", "cause", "confidence"),
    [("exit:3", "host.error", "likely"), ("sleep:20000", "code.hang", "possible")],
)
def test_receive_left_open_does_not_hide_its_rank(fake, step, cause, confidence):
    best = around(fake, f"{BESIDE_RECEIVE} 1={step} {STEP} {END}").best
    assert (best["cause"], best["confidence"], best["rank"]) == (cause, confidence, 1)


def test_rank_that_is_slow_to_exit_is_not_put_down_to_the_launchers_signal(fake):
    result = around(fake, f"{START} 1=abandon 1=sleep:20000 {STEP} await:500")
    assert blamed(result) == ("host.error", 1)
    assert "signalled only later" in result.best["summary"]


def test_parent_that_reaps_at_once(fake):
    result = around(fake, f"{START} sleep:200 1=sleep:100 1=raise:9 {STEP} sync", HASTY="1")
    assert blamed(result) == ("host.killed", 1)

    def lose_endings(fact):
        if fact["kind"] == "process":
            fact.pop("signal", None)
            fact["end_time"] = result.facts("job-ended")[0]["time"]

    edit_report(fake.report_path, lose_endings)
    assert blamed(explain("--json", fake.report_path)) == ("host.killed", 1)


def test_ranks_that_vanish_alike_are_no_verdict(fake):
    result = around(fake, f"{START} 2=reduce:1 2=await:1200 sleep:200 vanish", PATIENT="1")
    assert (result.cause, "rank" in result.best) == ("undetermined", False)


@pytest.mark.parametrize("clean_up", ["1=reduce:1", "1=leave"])
def test_clean_up_after_an_exception_is_no_mismatch(fake, clean_up):
    result = around(fake, f"{START} {clean_up} 1=sleep:1400 1=exit:1 {STEP} {END}", PATIENT="1")
    assert blamed(result) == ("host.error", 1)
    assert ("clean-up" in result.evidence) == ("reduce" in clean_up)


def test_rank_that_is_stuck_on_its_way_out_is_no_victim(fake):
    """PyTorch destroys its communicator after an exception. That cuts the others off."""
    steps = f"{START} 1=leave {STEP} sleep:300 abandon sleep:1000 raise:6"
    inside(fake, steps, FAKE_DESTROY_MS="20000")
    for rank in "02":
        path = fake.folder / "reports" / f"{rank}.json"
        report = json.loads(path.read_text())
        for fact in report["facts"]:
            if fact["kind"] == "communicator":
                fact |= {"error": 6, "error_time": fact["left_time"]}
        path.write_text(json.dumps(report))
    assert blamed(merged(fake)) == ("host.error", 1)


@pytest.mark.parametrize("last", ["0=reduce:9", "0=send:9:1"])
def test_unmatched_last_call_is_no_pass(fake, last):
    result = around(fake, f"{START} {last}")
    assert (result.status, result.causes("warning")) == (0, {"code.collective-mismatch"})
    assert result.check("collectives")["status"] == "failed"


def test_transfers_that_differed_long_ago(fake):
    steps = f"{START} 0=send:4:1 1=recv:8:0 repeat:20 0=send:4:1 1=recv:4:0 end sync"
    assert blamed(around(fake, steps, ranks=2)) == ("code.collective-mismatch", None)


def test_splits_that_finish_in_the_background(fake):
    steps = f"{START} split:3 split:3:1 use:1 1=reduce:8 1!reduce:7 use:2 reduce:9 sync"
    assert blamed(around(fake, steps, FAKE_LATE_SPLITS="1")) == ("code.collective-mismatch", 1)


def test_unknown_communicator_is_no_pass_and_hides_no_sleeper(fake):
    steps = f"{START} split:3 split:3 use:2 1=sleep:20000 reduce:7 await:1200"
    result = around(fake, steps, FAKE_LATE_SPLITS="1")
    assert blamed(result) == ("code.hang", 1)
    checks = [check for check in result.report["checks"] if check["name"] == "collectives"]
    assert [check["status"] for check in checks] == ["skipped"]


def test_abort_that_the_job_got_over_is_ignored(fake):
    steps = f"{START} 0!reduce:5 sleep:1200 abandon wait meet:1 repeat:3 {STEP} wait end"
    steps += f" 2=sleep:20000 {STEP} sync"
    assert blamed(around(fake, steps, "--collective-timeout", "1700ms")) == ("code.hang", 2)


def test_slow_end_after_an_abort_is_no_wait_that_was_given_up(fake):
    command = [*LAUNCHER, *script(f"{START} split:2 use:1 abandon use:0 leave", "rank")]
    result = fake.run(command, env={"RANKS": "2", "FAKE_DESTROY_MS": "1400"})
    assert (result.status, result.findings) == (0, [])


def test_identifier_that_is_used_again(fake):
    result = inside(fake, "open meet reduce:1 sync leave meet reduce:2 sync leave", ranks=2)
    assert (result.findings, result.check("collectives")["status"]) == ([], "passed")
    reports = fake.folder / "reports"
    for rank in "01":
        set_clock(reports / f"{rank}.json", "node7", -100)
        (reports / f"{rank}.json").rename(reports / f"old-{rank}.json")
    (fake.folder / "meeting-0-0").unlink()
    inside(fake, "open meet reduce:3 sync leave", ranks=2)
    (reports / "1.json").unlink()
    assert merged(fake).findings == []


def test_report_of_an_earlier_run_is_not_adopted(fake):
    inside(fake, "open 1=exit:3 meet", ranks=2)
    old = fake.folder / "old.json"
    (fake.folder / "reports" / "1.json").rename(old)
    set_clock(old, "node7", -100)
    (fake.folder / "meeting-0-0").unlink(missing_ok=True)
    inside(fake, f"{START} 1=raise:9 {STEP} await:300", ranks=2, PATIENT="1")
    old.rename(fake.folder / "reports" / "1.json")
    result = merged(fake)
    assert "rank 1" in result.check("ranks")["reason"]
    assert not any("failed first" in item["summary"] for item in result.findings)


COPY_OF_NCCL = """
int ncclCommInitAll(void **handle) { static int own; *handle = &own; return 0; }
int ncclAllReduce() { return 0; }
int ncclCommDestroy() { return COPY; }
int ncclGroupStart() { return 0; }
int ncclGroupEnd() { return COPY; }
"""
USER_OF_NCCL = """
int ncclCommInitAll(void **, int), ncclGroupStart(void), ncclGroupEnd(void);
int ncclCommDestroy(void *);
static void *handle;
int group(void) { ncclGroupStart(); return ncclGroupEnd(); }
int join(void) { return !ncclCommInitAll(&handle, 1); }
int leave(void) { return ncclCommDestroy(handle); }
"""


def test_tail_calls_reach_their_own_copy_of_nccl(fake):
    for copy in "12":
        build = ["cc", "-O2", "-shared", "-fPIC", f"-DCOPY={copy}", "-xc", "-", "-xnone", "-o"]
        nccl, user = fake.folder / f"nccl{copy}.so", fake.folder / f"user{copy}.so"
        subprocess.run([*build, nccl], input=COPY_OF_NCCL, text=True, check=True)
        subprocess.run([*build, user, nccl], input=USER_OF_NCCL, text=True, check=True)
    probe = """if 1:
        import ctypes
        for user in [ctypes.CDLL(f"./user{copy}.so") for copy in "12"]:
            print(user.join(), user.leave(), user.group())"""
    assert fake.run([sys.executable, "-c", probe]).stdout == "1 1 1\n1 2 2\n"


SIMULATING_NCCL = """
int ncclCommInitAll(void **handles) { handles[0] = handles, handles[1] = handles + 1; return 0; }
int ncclAllReduce() { return 0; }
int ncclGroupStart() { return 0; }
int ncclGroupSimulateEnd() { return 0; }
"""


def test_simulated_end_closes_a_group(fake):
    build = ["cc", "-shared", "-xc", "-", "-o", fake.folder / "nccl.so"]
    subprocess.run(build, input=SIMULATING_NCCL, text=True, check=True)
    probe = """if 1:
        import ctypes
        nccl = ctypes.CDLL("./nccl.so")
        nccl.ncclGroupStart(), nccl.ncclGroupSimulateEnd(None)
        nccl.ncclCommInitAll((ctypes.c_void_p * 2)(), 2, None)"""
    result = fake.run([sys.executable, "-S", "-c", probe])
    assert ["joining" in fact for fact in result.facts("communicator")] == [False, False]


def test_steadily_slow_rank_is_named_but_not_one_that_pauses_once(fake):
    steps = "open meet repeat:64 sleep:5 1=sleep:60 reduce:8 wait end 0=sleep:1500 reduce:8 sync"
    result = around(fake, steps)
    assert result.status == 0
    assert [(item["cause"], item["rank"]) for item in result.findings] == [("setup.slow-rank", 1)]
    assert "idle" in result.evidence


@pytest.mark.parametrize("skew", [-3600, 40])
def test_first_death_is_found_despite_clocks(fake, skew):
    inside(fake, f"{START} 1=exit:3 sleep:900 exit:4", PATIENT="1")
    set_clock(fake.folder / "reports" / "1.json", "node7", skew)
    result = merged(fake)
    assert (*blamed(result), result.best["host"]) == ("host.error", 1, "node7")


def test_victims_that_die_at_once_are_not_blamed(fake):
    result = inside(fake, f"{START} 1=raise:9 {STEP} {END}", FAKE_SOCKETS="1", PATIENT="1")
    assert blamed(result) == ("host.killed", 1)
    assert "ranks 0, 2: told by NCCL that a peer had gone" in result.evidence


def test_missing_and_repeated_reports(fake):
    whole = inside(fake, f"{START} {TROUBLES['sleeps'][0]}", ranks=4)
    reports = fake.folder / "reports"
    alone = explain("--json", reports / "0.json")
    assert (alone.cause, "rank" in alone.best) == ("undetermined", False)
    assert "gpuwhy explain" in alone.best["fix"]
    shutil.copy(reports / "2.json", reports / "copy.json")
    assert merged(fake).best["evidence"] == whole.best["evidence"]
    (reports / "3.json").unlink()
    assert blamed(merged(fake)) == ("code.hang", 1)
    assert "rank 3" in merged(fake).check("ranks")["reason"]
    (reports / "1.json").unlink()
    assert merged(fake).cause == "undetermined"
    assert merged(fake).best["summary"].startswith("No report from ranks 1, 3")


def test_sleeper_whose_watcher_was_killed_too_has_left_its_report(fake):
    command = [*LAUNCHER, *watcher(fake), *script(f"{START} 1=sleep:20000 {STEP} sync", "rank")]
    job = fake.start(command, env={"RANKS": "2"}, start_new_session=True)
    wait_until(lambda: len(list((fake.folder / "reports").glob("*.json"))) == 2)
    fake.plain(["kill", f"-{signal.SIGKILL:d}", "--", f"-{job.pid}"])
    fake.finish(job)
    assert merged(fake).best["summary"].startswith("Rank 1 has not arrived")


def test_xid_of_one_rank_outranks_the_timeouts_of_the_others(fake):
    inside(fake, f"{START} 1=launch:spin_for:20000 {STEP} {END}")
    path = fake.folder / "reports" / "1.json"
    report = json.loads(path.read_text())
    [device], [stall] = (
        [f for f in report["facts"] if f["kind"] == kind] for kind in ("device", "stall")
    )
    report["facts"].append({"kind": "xid", "xid": 79, "pci": device["pci"], "time": stall["time"]})
    path.write_text(json.dumps(report))
    result = merged(fake)
    assert (result.cause, result.best["rank"]) == ("hardware.fell-off-bus", 1)


@pytest.mark.parametrize("place", ["around", "inside"])
def test_each_rank_and_restart_has_a_report(fake, place):
    job = script(f"{START} once:1=raise:9 {STEP} sync", "rank")
    command = (
        [*watcher(fake), *LAUNCHER, *job]
        if place == "around"
        else [*LAUNCHER, *watcher(fake), *job]
    )
    assert fake.plain(command, env={"RANKS": "2", "RESTARTS": "1"}).returncode == 0
    reports = fake.folder / "reports"
    names = ["0.before-restart-1.json", "0.json", "1.before-restart-1.json", "1.json"]
    assert sorted(path.name for path in reports.iterdir()) == names
    assert explain("--json", reports / "0.json", reports / "1.json").findings == []
    assert (merged(fake).best["cause"], merged(fake).best["rank"]) == ("host.killed", 1)


def test_merged_report_gives_the_same_answer_again(fake):
    inside(fake, f"{START} {TROUBLES['skips'][0]}")
    first = explain("--json", "--report", fake.folder / "all.json", fake.folder / "reports")
    assert explain("--json", fake.folder / "all.json").findings == first.findings


def test_damaged_facts_of_ranks_never_crash(fake):
    inside(fake, f"{START} split:2 use:1 0=recv:1:1 use:0 {TROUBLES['skips'][0]}", ranks=4)
    whole = explain("--json", fake.folder / "reports").report
    chance = random.Random(9)
    odd = {
        int: [0, -1, 1, 3, 2**63 - 1, -(2**63)],
        float: [0.0, -1e300, 1e300],
        str: ["", "x", "0x1"],
        bool: [True, False],
        list: [[], ["9999999999999x a"], ["1: @ "], ["1 2 3 4"]],
    }
    for _ in range(40):
        facts = [dict(fact) for fact in whole["facts"] if chance.random() > 0.03]
        for fact in chance.sample(facts, 25):
            key = chance.choice([key for key in fact if key != "kind"] or ["rank"])
            fact[key] = chance.choice(odd[type(fact.get(key, 0))])
        text = json.dumps({"format": 1, "facts": facts}).encode()
        result = explain("-", stdin=text)
        assert result.status in (0, 1, 2)
        assert "Sanitizer" not in result.stderr
        assert "runtime error" not in result.stderr


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
@pytest.mark.parametrize("place", ["around", "inside"])
def test_under_mpirun(fake, place):
    mpirun = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "plm",
        "isolated",
        "-n",
        "3",
    ]
    job = script(f"{START} {TROUBLES['sleeps'][0]}", "rank")
    command = (
        [*watcher(fake), *mpirun, *job] if place == "around" else [*mpirun, *watcher(fake), *job]
    )
    fake.plain(command, env={"RANKS": "3"})
    assert blamed(merged(fake)) == ("code.hang", 1)


@needs_slurm
@pytest.mark.parametrize("place", ["around", "inside"])
def test_under_srun(fake, slurm, place):
    srun = ["srun", "-N2", "--kill-on-bad-exit"]
    job = script(f"{START} {TROUBLES['sleeps'][0]}", "rank")
    command = [*watcher(fake), *srun, *job] if place == "around" else [*srun, *watcher(fake), *job]
    slurm.run(*command, env=fake.env | {"RANKS": "2"}, cwd=fake.folder)
    assert blamed(merged(fake)) == ("code.hang", 1)


def cut_short(folder, pause, **trouble):
    """The recorded job, where rank 1's gpuwhy was killed that far into its pause."""
    shutil.copytree(DATA / "ranks", folder / "reports")
    path = folder / "reports" / "1.json"
    facts = [fact for fact in json.loads(path.read_text())["facts"] if fact["kind"] != "job-ended"]
    [spell] = [fact for fact in facts if fact["kind"] == "pause"]
    spell["seconds"] = pause
    for fact in facts:
        if fact["kind"] == "process":
            del fact["signal"], fact["end_time"]
        if fact["kind"] == "communicator":
            fact["time"] = spell["time"] + pause
    path.write_text(json.dumps({"format": 1, "facts": facts}))

    def change(fact):
        if fact["kind"] == "communicator" and trouble:
            fact |= {"error": trouble["error"], "error_time": fact["left_time"]}
        if fact["kind"] == "collective-wait" and trouble.get("brief"):
            fact |= {"brief": True, "seconds": 0.01}

    for rank in "02":
        edit_report(folder / "reports" / f"{rank}.json", change)
    return explain("--json", folder / "reports")


@pytest.mark.parametrize(
    ("pause", "trouble"), [(1, {}), (5, {"error": 6}), (5, {"error": 6, "brief": True})]
)
def test_rank_killed_with_its_watcher_is_not_called_a_hang(tmp_path, pause, trouble):
    result = cut_short(tmp_path, pause, **trouble)
    assert result.cause == "undetermined"
    assert (result.best["cause"], result.best["rank"]) == ("host.killed", 1)
    assert "load_batch" in result.evidence


def test_sleeper_whose_watcher_lived_to_save_again_is_a_hang(tmp_path):
    assert blamed(cut_short(tmp_path, 5)) == ("code.hang", 1)
