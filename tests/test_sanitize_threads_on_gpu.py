"""Races, barriers, masks and uninitialised reads, on a real GPU."""

import pytest
from harness import DATA, HELPERS, line_of

SOURCE = DATA / "programs" / "thread_errors.cu"
RACE, BARRIER, MASK = "code.race", "code.divergent-barrier", "code.warp-mask"
UNWRITTEN = "code.uninitialized-read"
UNORDERED = "no barrier, __syncwarp, or fence with a flag orders them"
FRESH = f"a 4,096-byte buffer allocated at thread_errors.cu:{line_of(SOURCE, '// fresh')}"


def pair(name, words=UNORDERED):
    return RACE, [f"{name} store", f"{name} load"], words


# case: the cause, the comments on its lines, and words of the evidence
CASES = {
    "reverse": pair("reverse", "in the shared variable tile"),
    "scan": pair("scan"),
    "tiles": pair("tiles", "in dynamic shared memory"),
    "bytes": pair("bytes", "of 1 byte"),
    "function": pair("function"),
    "full_shared": pair("full_shared"),
    "ticket": pair("ticket"),
    "flag": pair("flag"),
    "released": pair("released"),
    "grid": pair("grid"),
    "mbarrier": pair("mbarrier"),
    "named": pair("named"),
    "tally": pair("tally"),
    "halves": pair("halves"),
    "early_ticket": pair("early_ticket"),
    "in_place": (RACE, ["in_place"], "into a 262,144-byte buffer"),
    "graph": (RACE, ["in_place"], UNORDERED),
    "many_launches": (RACE, ["in_place"], UNORDERED),
    "counter": (RACE, ["counter"], "by thread (0,0,0) of block"),
    "winner": (RACE, ["winner"], "and write by"),
    "scope": (RACE, ["scope"], "atomic only within its block"),
    "lock": (RACE, ["lock"], "without a wide enough fence"),
    "copies": (RACE, ["copies load", "copies first"], "had not waited for the copy"),
    "skipped": (BARRIER, ["skipped"], "went past it to the kernel's end"),
    "turns": (BARRIER, ["turns"], "at barrier number 3"),
    "two_barriers": (BARRIER, ["one barrier", "other barrier"], "waits at another barrier"),
    "outside": (MASK, ["outside"], "0x0000ffff, but lanes 16-31 made the call too"),
    "absent": (MASK, ["absent"], "lanes 16-31 went past the call"),
    "deadlock": (MASK, ["deadlock"], "lanes 16-31 waited at a barrier"),
    "partial_sum": (MASK, ["partial_sum"], "which takes no part, and the value is stored"),
    "slots": (MASK, ["slots"], "which takes no part"),
    "halo": (UNWRITTEN, ["halo"], "no thread of the block had written it"),
    "short_memset": (UNWRITTEN, ["add"], FRESH),
    "short_fill": (UNWRITTEN, ["add"], f"4,092 bytes into {FRESH}"),
    "vector": (UNWRITTEN, ["add_whole"], f"16 bytes, 4,080 bytes into {FRESH}"),
    "never_cleared": (UNWRITTEN, ["count_up"], "atomic update of 4 bytes, 0 bytes into"),
    "two_copies": (UNWRITTEN, ["add"], "2,044 bytes into"),
    "loaded": (UNWRITTEN, ["add"], "1,020 bytes into"),
    "reused": (UNWRITTEN, ["add"], "since it was allocated"),
    "late_use": (UNWRITTEN, ["add"], "4,092 bytes into"),
    "graph_memset": (UNWRITTEN, ["add"], FRESH),
}
CORRECT = ["largest", "early", "both_sides", "groups", "padding", "hoisted", "claim"]


def program(*cases, build=""):
    return [HELPERS / f"thread_errors{build}", *cases]


def errors(result):
    return [finding for finding in result.findings if finding["severity"] == "error"]


@pytest.mark.parametrize("name", CASES)
def test_bug_is_found_with_both_its_lines(checked_gpu, name):
    cause, comments, words = CASES[name]
    result = checked_gpu.run(program(f"+{name}"))
    assert (result.status, result.cause, result.causes("error")) == (1, cause, {cause})
    lines = {line_of(SOURCE, f"// {comment}") for comment in comments}
    assert result.best["line"] in lines
    assert all(f".cu:{line}" in result.evidence for line in lines - {result.best["line"]})
    assert words in result.evidence


@pytest.mark.parametrize("build", ["", "_debug"])
def test_correct_program_is_unchanged(checked_gpu, build):
    command = program(*CASES, *CORRECT, build=build)
    # A debug build's `grid` gives another result each time, with no checker too.
    plain = checked_gpu.plain(program(*CASES, *CORRECT))
    result = checked_gpu.run(command)
    assert (plain.returncode, result.status, result.stdout) == (0, 0, plain.stdout)
    assert [(item["severity"], item["kernel"][:6]) for item in result.findings] == [
        ("note", "winner")
    ]
    # A debug build calls the barrier's completion through a pointer.
    assert [gap["trouble"] for gap in result.facts("gap")] == (["unseen-sync"] if build else [])


def test_debug_build_shows_its_bugs(checked_gpu):
    names = ["reverse", "counter", "skipped", "absent", "short_fill"]
    result = checked_gpu.run(program(*(f"+{name}" for name in names), build="_debug"))
    assert [item["cause"] for item in errors(result)] == [CASES[name][0] for name in names]


@pytest.mark.parametrize(
    ("tool", "causes"),
    [
        ("memcheck", set()),
        ("racecheck", {RACE}),
        ("synccheck", {BARRIER, MASK}),
        ("initcheck", {UNWRITTEN}),
    ],
)
def test_each_tool_alone(checked_gpu, tool, causes):
    result = checked_gpu.run(program("+counter", "+turns", "+absent", "+halo"), "--tool", tool)
    assert result.causes() == causes
    assert result.check(tool)["status"] == ("failed" if causes else "passed")


def test_both_threads_of_a_race_are_named(checked_gpu):
    result = checked_gpu.run(program("+reverse"))
    other = 255 - result.best["thread"][0]
    assert f"by thread ({other},0,0) of block (0,0,0)" in result.evidence


@pytest.mark.parametrize(
    ("name", "coverage"), [("all_resident", "exact"), ("no_shared_to_spare", "no-room")]
)
def test_blocks_that_wait_for_each_other_all_run(checked_gpu, name, coverage):
    plain, result = checked_gpu.plain(program(name)), checked_gpu.run(program(name))
    assert (result.cause, result.stdout) == ("none", plain.stdout)
    assert [fact["coverage"] for fact in result.facts("coverage")] == [coverage]


@pytest.mark.parametrize(
    ("name", "gap"), [("streams", "launches-overlap"), ("managed", "untracked-memory")]
)
def test_what_is_not_followed_is_said_and_raises_no_alarm(checked_gpu, name, gap):
    result = checked_gpu.run(program(name))
    assert not result.findings
    assert gap in [fact["trouble"] for fact in result.facts("gap")]


def test_tiles_of_several_warps_raise_no_alarm(checked_gpu):
    assert errors(checked_gpu.run(program("wide_tiles"))) == []
