"""The host's part in the checks of threads: which bytes count as written, and the report."""

import json

import pytest
from harness import DATA, explain, line_of

RACE, UNWRITTEN = "code.race", "code.uninitialized-read"
OPEN = "open load:checked alloc:4000"
LINE = line_of(DATA / "programs" / "script_kernels.cu", "+= 1; }")
TWO_BLOCKS = f"{OPEN} clear:buffer:4000 grid:2 launch:add_at:buffer+8 sync"


def test_race_names_both_sides(checked):
    result = checked.script(TWO_BLOCKS)
    assert (result.status, result.cause, result.best["line"]) == (1, RACE, LINE)
    assert "write of 4 bytes, 8 bytes into a 4,000-byte buffer allocated" in result.evidence
    other = 1 - result.best["block"][0]
    assert f"of block ({other},0,0) at script_kernels.cu:{LINE}" in result.evidence
    statuses = [result.check(tool)["status"] for tool in ("memcheck", "racecheck", "initcheck")]
    assert statuses == ["passed", "failed", "passed"]
    assert explain("--json", checked.report_path).findings == result.findings


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("", UNWRITTEN),
        ("clear:buffer:4000", "none"),
        ("clear:buffer:1000", UNWRITTEN),
        ("clear:buffer:1000 clear:buffer+1000:4", "none"),
        ("clear:buffer+1000:4", "none"),
        ("clear:buffer:1000 clear:buffer+1004:2996", UNWRITTEN),
        ("launch:store_at:buffer+1000", "none"),
        ("launch:store_at:buffer+996 launch:store_at:buffer+1004", UNWRITTEN),
        ("launch:store_at:buffer clear:buffer+1000:4", "none"),
        ("repeat:200 launch:store_at:buffer end sync", UNWRITTEN),
        ("repeat:70 launch:store_at:buffer+1000 free alloc:4000 end", UNWRITTEN),
    ],
)
def test_what_counts_as_written(checked, before, cause):
    result = checked.script(f"{OPEN} {before} launch:add_at:buffer+1000 sync")
    assert result.cause == cause


@pytest.mark.parametrize(("given", "severities"), [("buffer", []), ("0", ["warning"])])
def test_kernel_without_checks_may_have_written(checked, given, severities):
    steps = f"{OPEN} launch:quick_a:{given} launch:add_at:buffer sync"
    result = checked.script(steps, "--kernel-name", "kne=add_at")
    assert (result.status, [item["severity"] for item in result.findings]) == (0, severities)
    assert result.check("initcheck")["status"] == "skipped"


@pytest.mark.parametrize(
    ("tool", "causes"),
    [("all", {RACE, UNWRITTEN}), ("RaceCheck", {RACE}), ("initcheck", {UNWRITTEN})],
)
def test_tools(checked, tool, causes):
    result = checked.script(f"{OPEN} grid:2 launch:add_at:buffer sync", "--tool", tool)
    assert result.causes() == causes


@pytest.mark.parametrize("read", ["launch:add_at:buffer", "point:buffer launch:add_via:buffer"])
def test_buffer_without_a_map_is_no_pass(checked_fake, read):
    steps = f"alloc:300000000 {read}"
    result = checked_fake.script(f"open load:checked {steps} sync", "--tool", "initcheck")
    assert [fact["trouble"] for fact in result.facts("gap")] == ["no-room-for-maps"]
    assert (result.status, result.check("initcheck")["status"]) == (0, "skipped")


def test_job_that_needs_the_room_gets_it_back(checked_fake):
    steps = "alloc:100000000 launch:store_at:buffer sync alloc:945000000 check"
    result = checked_fake.script(f"open load:checked {steps}")
    assert (result.status, result.cause) == (0, "none")


def record(kind, where):
    return (
        '<?xml version="1.0"?>\n<ComputeSanitizerOutput><record><kind>Api</kind></record>\n'
        f"<record>\n<kind>{kind}</kind><where>{where}</where></record></ComputeSanitizerOutput>"
    )


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"race:script_kernels.cu:{LINE}", 0),
        ("uninitialized:add_at", 1),
        (record("Analysis", f"<path>/a/script_kernels.cu</path><line>{LINE}</line>"), 0),
        (record("Analysis", "<func>add_at</func><path>script_kernels.cu</path><line>1</line>"), 1),
        (record("Analysis", "<func>add_at</func>"), 0),
        (record("Initcheck", "<func>add_at</func>"), 1),
        ("<ComputeSanitizerOutput><record><kind>Analysis", 2),
    ],
)
def test_suppressions(checked_fake, text, status):
    (checked_fake.folder / "known").write_text(text)
    assert checked_fake.script(TWO_BLOCKS, "--suppressions", "known").status == status


def explained(folder, *facts):
    start = [
        {"kind": "job-started"},
        {"kind": "sanitizing", "tools": ["racecheck", "synccheck", "initcheck"]},
    ]
    facts = (*facts, {"kind": "job-ended", "status": 0})

    path = folder / "report.json"
    path.write_text(json.dumps({"format": 1, "facts": [*start, *facts]}))
    return explain("--json", path)


def trouble(name, line, other_line=None, **more):
    side = {"file": "a.cu", "thread": [1, 0, 0], "space": "shared"}
    own = {"kind": "trouble", "trouble": name, "kernel": "k", "line": line, **side, **more}
    return [own] + ([{"kind": "other-side", "line": other_line, **side}] if other_line else [])


def test_one_race_is_told_once_and_its_echo_is_no_error(tmp_path):
    facts = [*trouble("unwritten", 9), *trouble("race", 9, 5), *trouble("race", 5, 9)]
    result = explained(tmp_path, *facts, *trouble("unwritten", 20))
    assert [(item["cause"], item["severity"], item["line"]) for item in result.findings] == [
        (RACE, "error", 9),
        (UNWRITTEN, "error", 20),
        (UNWRITTEN, "warning", 9),
    ]


def test_divergent_barrier_outranks_the_races_that_follow_from_it(tmp_path):
    result = explained(tmp_path, *trouble("race", 9, 5), *trouble("barriers-differ", 7, 12))
    assert (result.cause, result.causes("error")) == ("code.divergent-barrier", {result.cause})
    assert "waits at another barrier at a.cu:12" in result.evidence


def test_sampling_is_said_and_is_no_pass(tmp_path):
    coverage = {"kind": "coverage", "coverage": "exact", "kernel_count": 1, "launches": 1}
    gap = {"kind": "gap", "trouble": "no-room-for-pages", "kernel_count": 1, "kernels": ["k"]}
    result = explained(tmp_path, {"kind": "process", "launches": 1}, coverage, gap)
    statuses = [result.check(tool)["status"] for tool in ("racecheck", "synccheck")]
    assert statuses == ["skipped", "passed"]
    assert "in part for races: 1 kernel (k); sampled:" in result.report["coverage"][1]
