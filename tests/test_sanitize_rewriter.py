"""The PTX that `gpuwhy sanitize` writes, through ptxas."""

import json
import random
import re
import subprocess

import pytest
from harness import DATA, HELPERS, NVCC

HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"
REGISTERS = ".reg .b64 %d<9>; .reg .b32 %r<9>; .reg .pred %p<3>;"


def assemble(ptx, folder, level=3):
    (folder / "checked.ptx").write_text(ptx)
    arch = re.search(r"\.target sm_(\d+)(\w?)", ptx)
    target = f"sm_{max(int(arch[1]), 75)}{arch[2]}"
    command = [NVCC.with_name("ptxas"), "-v", f"-O{level}", f"-arch={target}", "checked.ptx"]
    assembled = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert assembled.returncode == 0, assembled.stderr
    return assembled.stderr


def rewrite(path, folder, *cubin, wishes=(), assembles=True, level=3):
    """Gives the PTX, its sites, its kernels and what ptxas says of it."""
    command = [HELPERS / "rewrite", *wishes, path, *cubin]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    log = "".join(assemble(ptx, folder, level) for ptx in done.stdout.split("\f")[:-1] if assembles)
    facts = [json.loads(line) for line in done.stderr.splitlines()]
    sites = [fact for fact in facts if fact["kind"] == "bad-access"]
    kernels = {fact["kernel"]: fact for fact in facts if fact["kind"] == "kernel"}
    return done.stdout, sites, kernels, log


def kernel(folder, body, before="", attributes="", **how):
    """Its pointers are %d1 and %d2, and %d3 is a number."""
    start = "ld.param.u64 %d1, [a]; ld.param.u64 %d2, [b]; cvt.u64.u32 %d3, %r1;"
    (folder / "k.ptx").write_text(
        f"{HEAD}{before}\n.visible .entry k(.param .u64 a, .param .u64 b) {attributes} {{\n"
        f"{REGISTERS}\nmov.u32 %r1, %tid.x; setp.eq.u32 %p1, %r1, 0; {start}\n{body}\nret; }}\n"
    )
    ptx, sites, kernels, _ = rewrite(folder / "k.ptx", folder, **how)
    return ptx[ptx.index("k__gpuwhy(") :], sites, kernels["k"]


@pytest.mark.parametrize(
    "path",
    [
        HELPERS / "memory_errors.ptx",
        HELPERS / "faults_debug.ptx",
        HELPERS / "row_variance.ptx",
        HELPERS / "range_profile.cubin",
        *sorted(DATA.glob("*/*.ptx")),
    ],
    ids=lambda path: path.name,
)
def test_compilers_output_assembles(path, tmp_path):
    ptx, sites, kernels, _ = rewrite(path, tmp_path)
    assert sites
    assert all(f"{name}__gpuwhy(" in ptx for name in kernels)


@pytest.mark.parametrize(
    "library, room", [("libcurand.so.10", 1_500_000), ("libnvjpeg.so.13", 700_000)]
)
def test_toolkit_libraries_assemble(library, room, tmp_path):
    """The smallest modules that fit the room: ptxas takes minutes over all of them."""
    path = NVCC.parent.parent / "lib" / library
    subprocess.run([HELPERS / "unpack_ptx", path], cwd=tmp_path, check=True)
    modules = [path for path in tmp_path.iterdir() if ".entry" in path.read_text()]
    twins = 0
    for module in sorted(modules, key=lambda path: path.stat().st_size):
        room -= module.stat().st_size
        if room >= 0:
            ptx, _, kernels, _ = rewrite(module, tmp_path, level=0)
            assert all(f"{name}__gpuwhy(" in ptx for name in kernels)
            twins += len(kernels)
    assert twins >= 10


def test_twins_fit_as_many_threads_as_their_kernels(tmp_path):
    def registers(log):
        return dict(re.findall(r"entry function '(\w+)'.*?Used (\d+) reg", log, re.S))

    _, _, kernels, log = rewrite(
        HELPERS / "memory_errors.ptx", tmp_path, HELPERS / "memory_errors.cubin"
    )
    used = registers(log)
    assert max(map(int, used.values())) > 32
    for name in kernels:
        units = [-(-int(used[which]) // 8) for which in (name, f"{name}__gpuwhy")]
        assert units[1] <= max(units[0], 4), name


@pytest.mark.parametrize("threads", [[], ["threads"]])
def test_standard_calls_assemble(tmp_path, threads):
    wishes = [*threads, "standard-calls"]
    log = rewrite(HELPERS / "range_profile.ptx", tmp_path, wishes=wishes)[3]
    assert "Function properties for gpuwhy_judge" in log


def test_lines_come_back_from_a_cubin(tmp_path):
    def lines(path):
        return {(site["line"], site["access"]) for site in rewrite(path, tmp_path)[1]}

    assert lines(HELPERS / "range_profile.cubin") == lines(HELPERS / "range_profile.ptx")


@pytest.mark.parametrize(
    ("body", "slots", "looks_up", "coverage"),
    [
        ("add.s64 %d4, %d3, %d2; st.u32 [%d4], 1;", 1, 0, "exact"),
        ("add.s64 %d4, %d1, %d2; st.u32 [%d4], 1;", 2, 0, "exact"),
        ("shl.b64 %d4, %d2, 2; add.s64 %d4, %d1, %d3; red.add.u32 [%d1], 1;", 1, 0, "exact"),
        ("selp.b64 %d4, %d1, %d2, %p1; st.u32 [%d4], 1;", 2, 0, "exact"),
        ("ld.u64 %d4, [%d1]; st.u32 [%d4+8], 1;", 1, 1, "exact"),
        ("ld.u64 %d4, [%d1]; mad.lo.s64 %d5, %d4, 4, %d2; st.u32 [%d5], 1;", 2, 0, "exact"),
        ("and.b64 %d4, %d1, -16; st.u32 [%d4], 1;", 1, 0, "exact"),
        ("and.b64 %d4, %d1, 15; add.s64 %d5, %d2, %d4; st.u32 [%d5], 1;", 1, 0, "exact"),
        ("sub.s64 %d4, %d2, %d1; mad.lo.s64 %d5, %d4, %d3, %d1; st.u32 [%d5], 1;", 2, 0, "exact"),
        ("st.u32 [%d3], 1;", 0, 0, "untraced-accesses"),
        ("prefetch.global.L2 [%d1];", 0, 0, "exact"),
    ],
)
def test_which_bounds_a_kernel_needs(tmp_path, body, slots, looks_up, coverage):
    found = kernel(tmp_path, body)[2]
    assert (found["slots"], found["looks_up"], found["coverage"]) == (slots, looks_up, coverage)


def test_neighbouring_accesses_share_one_test(tmp_path):
    loads = "".join(f"ld.global.u32 %r{2 + i}, [%d1+{4 * i}];" for i in range(4))
    ptx = kernel(tmp_path, f"{loads} add.s64 %d4, %d1, 64; st.global.u32 [%d4+4], %r5;")[0]
    fast = ptx[: ptx.index("ret;")]
    assert (fast.count("setp.le.and.s64"), fast.count(" bra ")) == (1, 1)
    assert re.search(r"sub\.s64 \S+ \S+ 72;", fast)


@pytest.mark.parametrize(("offset", "tested"), [(60, False), (64, True), (-4, True), (2, True)])
def test_constant_offset_is_judged_ahead(tmp_path, offset, tested):
    body = f"st.shared.u32 [words+{offset}], 1;"
    assert bool(kernel(tmp_path, body, ".shared .align 4 .b8 words[64];")[1]) == tested


@pytest.mark.parametrize(
    ("body", "accesses"),
    [
        ("cp.async.cg.shared.global [%r2], [%d1], 16, %r1;", ["write shared", "read global"]),
        ("cp.async.ca.shared.global [%r2], [%d1], 8, %p1;", ["write shared", "read global"]),
        ("cp.async.ca.shared.global [%r2], [%d1], 8, 0;", ["write shared"]),
        (
            "cp.async.bulk.global.shared::cta.bulk_group [%d1], [%r2], %r1;",
            ["write global", "read shared"],
        ),
        ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r3}, [%r2];", ["read shared"]),
        ("mbarrier.init.shared.b64 [%r2], 1;", ["write shared"]),
        ("@!%p1 atom.global.add.u32 %r3, [%d1], 1;", ["atomic global"]),
    ],
)
def test_special_accesses(tmp_path, body, accesses):
    _, sites, found = kernel(tmp_path, f"mov.u32 %r2, tile; {body}", ".extern .shared .b8 tile[];")
    assert [f"{site['access']} {site['space']}" for site in sites] == accesses
    assert found["coverage"] == "exact"


@pytest.mark.parametrize(
    ("name", "operands", "tested"),
    [
        ("global.shared::cta.bulk_group.cp_mask", "[%d1], [%r2], 32, 0xff", "read"),
        (
            "shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob",
            "[%r2], [%d1], 32, 0, 8, [%r2+32]",
            "write",
        ),
    ],
)
def test_bulk_copy_that_leaves_out_bytes_is_not_held_to_its_size(tmp_path, name, operands, tested):
    body = f"mov.u32 %r2, tile; cp.async.bulk.{name} {operands};"
    _, sites, found = kernel(tmp_path, body, ".extern .shared .b8 tile[];", assembles=False)
    assert [(site["access"], site["space"]) for site in sites] == [(tested, "shared")]
    assert found["coverage"] == "untraced-accesses"


GATHER = """.reg .f32 %f<5>; ld.global.v2.f32 {%f1, %f2}, [%d1]; mul.f32 %f3, %f1, %f2;
ld.global.u32 %r2, [%d2]; mad.wide.u32 %d4, %r2, 4, %d1; ld.global.f32 %f4, [%d4];
sub.f32 %f4, %f4, %f3; st.global.f32 [%d4], %f4;"""


@pytest.mark.parametrize(("more", "repeated"), [("", True), ("st.f32 [%d2], %f3;", False)])
def test_product_stays_beside_its_sum_where_ptxas_would_fuse_them(tmp_path, more, repeated):
    ptx = kernel(tmp_path, GATHER + more)[0]
    assert bool(re.search(r"mul\.f32 %f3.*\nsub\.f32", ptx)) == repeated


def test_debug_build_keeps_its_rounding(tmp_path):
    (tmp_path / "debug.ptx").write_text(
        HEAD.replace("sm_90", "sm_90, debug")
        + f".entry k() {{ {REGISTERS} mul.ftz.f32 %r1, %r2, %r3; add.u32 %r1, %r1, 1; }}"
    )
    ptx = rewrite(tmp_path / "debug.ptx", tmp_path)[0]
    assert (ptx.count("mul.rn.ftz.f32"), ptx.count("add.u32 %r1")) == (2, 2)


def test_function_shares_its_variables_with_its_copy(tmp_path):
    function = ".func f() { .reg .b32 %r; .shared .u32 kept; st.shared.u32 [kept], 1; ret; }"
    assert kernel(tmp_path, "call f;", function)[2]["coverage"] == "exact"
    assert (tmp_path / "checked.ptx").read_text().count(".shared .u32 kept;") == 1


def test_recursive_function_keeps_its_frame(tmp_path):
    ptx, _, found = kernel(tmp_path, "call f;", ".func f() { call f; ret; }")
    assert (found["coverage"], "f__gpuwhy" in ptx) == ("untraced-accesses", False)


STEPS = [
    "neg.s64 %d{a}, %d{b};",
    "and.b64 %d{a}, %d{b}, -4;",
    "mad.lo.s64 %d{a}, %d{b}, {n}, %d{c};",
    "add.s64 %d{a}, %d{b}, %d{c};",
    "sub.s64 %d{a}, %d{b}, %d{c};",
    "add.s64 %d{a}, %d{b}, {n};",
    "and.b64 %d{a}, %d{b}, %d{c};",
    "min.u64 %d{a}, %d{b}, %d{c};",
    "selp.b64 %d{a}, %d{b}, %d{c}, %p1;",
    "cvta.to.shared.u64 %d{a}, %d{b};",
    "setp.lt.u64 %p1, %d{b}, %d{c};",
    "ld.u64 %d{a}, [%d{b}+{n}];",
    "@%p1 ld.global.v2.u64 {{%d4, %d5}}, [%d{b}];",
    "@!%p1 st.u64 [%d{a}+{n}], %d{b};",
    "{{ .reg .b64 %d1; mov.b64 %d1, %d{b}; st.u64 [%d1], 0; }}",
    "bar.sync 0;",
    "@%p1 bra again;",
]


@pytest.mark.parametrize("seed", range(12))
def test_random_pointer_arithmetic_assembles_and_keeps_every_instruction(tmp_path, seed):
    chooser = random.Random(seed)
    steps = [
        chooser.choice(STEPS).format(
            **{name: chooser.randint(1, 8) for name in "abc"}, n=8 * chooser.randint(0, 9)
        )
        for _ in range(40)
    ]
    rest = kernel(tmp_path, "again:\n" + "\n".join(steps))[0]
    for step in steps:
        if not step.startswith("{"):
            rest = rest[rest.index(step) + len(step) :]


THREADS = ["threads", "detach"]
NEEDS_WRITTEN, QUIET = 1 << 6, 1 << 8
TILE = ".shared .align 4 .b8 tile[1024];"
OWN = "mov.u32 %r2, tile; mad.lo.s32 %r2, %r1, 4, %r2;"
STORE, LOAD = "st.shared.u32 [%r2], %r1;", "ld.shared.u32 %r3, [%r2+4]; st.global.u32 [%d1], %r3;"


def test_checks_of_threads_assemble_for_each_kind_of_kernel(tmp_path):
    ptx, _, kernels, _ = rewrite(
        HELPERS / "thread_errors.ptx", tmp_path, wishes=THREADS, assembles=False
    )
    assert {(found["detached"], found["gap"]) for found in kernels.values()} == {(1, "")}
    chosen = r"\.entry _Z\d+(ticket|lock|copies|mbarrier|function|partial_sum|two_barriers)P"
    modules = [module for module in ptx.split("\f") if re.search(chosen, module)]
    assert len(modules) == 7
    for module in modules:
        assemble(module, tmp_path)


@pytest.mark.parametrize("name", ["nvidia_opencl.ptx", "odd_syntax.ptx"])
def test_checks_of_threads_assemble_in_other_compilers_output(name, tmp_path):
    assert rewrite(DATA / "kernels" / name, tmp_path, wishes=THREADS)[3]


def test_gpus_before_volta_get_no_scopes(tmp_path):
    (tmp_path / "old.ptx").write_text(
        f".version 4.3\n.target sm_52\n.address_size 64\n{TILE}\n"
        f".entry k() {{ {REGISTERS} {OWN} {STORE} bar.sync 0; ret; }}"
    )
    ptx = rewrite(tmp_path / "old.ptx", tmp_path, wishes=THREADS)[0]
    assert (".relaxed" in ptx, "barrier.sync" in ptx) == (False, False)


@pytest.mark.parametrize(
    ("before", "body", "detached", "gap"),
    [
        (".global .u32 total;", "st.global.u32 [total], 1;", 0, ""),
        (".global .u32 total;", "st.global.u32 [%d1], 1;", 1, ""),
        (".global .b8 $str[2] = {65, 0};", "mov.u64 %d4, $str; st.u64 [%d1], %d4;", 1, ""),
        (f".func f() {{ {TILE} st.shared.u32 [tile], 1; ret; }}", "call f;", 1, ""),
        (
            ".global .b8 $str[1]; .global .u64 __const_$a[1] = {generic($str)};",
            "ld.global.u64 %d4, [__const_$a];",
            0,
            "",
        ),
        ("", "st.f32 [%d1], 0d3FF0000000000000; st.f64 [%d2], 0f3F800000;", 1, ""),
        (".func f() { ret; }", "mov.u64 %d4, f; st.u64 [%d1], %d4;", 0, ""),
        (".func f() { bar.sync 0; call f; ret; }", "call f;", 1, "unseen-sync"),
        (".shared .b8 tile[49152];", "st.shared.u32 [tile], 1;", 1, "no-room"),
    ],
)
def test_what_a_twin_can_do(tmp_path, before, body, detached, gap):
    found = kernel(tmp_path, body, before, wishes=THREADS)[2]
    assert (found["detached"], found["gap"]) == (detached, gap)


def read_codes(folder, body):
    """With so many barriers nothing is inlined, so each call shows its access's code."""
    ptx = kernel(
        folder, f"{'bar.sync 0;' * 40} {OWN} {body}", TILE, wishes=THREADS, assembles=False
    )[0]
    calls = ptx.split("call gpuwhy_read_shared")[:-1]
    codes = [re.findall(r"mov\.b32 \S+, (\d+);", before)[-1] for before in calls]
    return [int(code) for code in codes]


@pytest.mark.parametrize(
    ("body", "recorded"),
    [
        (f"{STORE} {LOAD}", 1),
        (f"{STORE} bar.sync 0; {LOAD}", 0),
        (f"again: {STORE} bar.sync 0; {LOAD} @%p1 bra again;", 1),
        (f"again: {STORE} bar.sync 0; {LOAD} bar.sync 0; @%p1 bra again;", 0),
        (f"{STORE} @%p1 bar.sync 0; {LOAD}", 1),
        (f"{STORE} bar.sync 1, 64; {LOAD}", 1),
    ],
)
def test_read_needs_no_record_if_no_write_shares_its_barriers(tmp_path, body, recorded):
    assert [not code & QUIET for code in read_codes(tmp_path, body)] == [recorded]


SWAP = "add.s32 %r5, %r2, 8; atom.shared.cas.b32 %r4, [%r5], %r3, 1;"
FIRST = "ld.shared.u32 %r3, [tile];"
SUM, IS_FIVE = f"{FIRST} add.s32 %r3, %r3, 1;", f"{FIRST} setp.eq.u32 %p2, %r3, 5;"


@pytest.mark.parametrize(
    ("body", "recorded", "must_be_written"),
    [
        (SUM, True, True),
        (f"{SUM} selp.b32 %r3, %r3, 0, %p1;", False, False),
        (f"{SUM} setp.eq.u64 %p2, %d2, 0; selp.b32 %r3, %r3, 0, %p2;", True, False),
        (f"{IS_FIVE} selp.b32 %r3, 1, 0, %p2;", True, True),
        (f"{IS_FIVE} and.pred %p2, %p2, %p1; selp.b32 %r3, 1, 0, %p2;", False, False),
        (f"atom.shared.add.u32 %r4, [tile], 1; bar.warp.sync -1; {SUM}", True, True),
        (f"{SUM} atom.shared.cas.b32 %r4, [tile], %r3, 1;", False, True),
        (f"{IS_FIVE} @%p2 atom.shared.max.u32 %r4, [tile], 1;", False, True),
        (f"atom.shared.max.u32 %r4, [tile], 1; {IS_FIVE} @%p2 ret;", True, True),
        (f"ld.shared.u32 %r3, [%r2+8]; {SWAP}", False, True),
        (f"ld.shared.u32 %r3, [%r2+4]; {SWAP}", True, True),
        ("ld.shared.v2.u32 {%r3, %r4}, [%r2];", True, False),
    ],
)
def test_read_that_may_be_thrown_away(tmp_path, body, recorded, must_be_written):
    [code] = read_codes(tmp_path, f"{STORE} {body} st.global.u32 [%d1], %r3;")
    assert (not code & QUIET, bool(code & NEEDS_WRITTEN)) == (recorded, must_be_written)


@pytest.mark.parametrize(
    ("wait", "limit"),
    [
        ("", 64),
        ("atom.global.add.u32 %r3, [%d1], 0;", 32),
        ("atom.global.add.u32 %r3, [%d1], 1;", 64),
        ("atom.global.cas.b32 %r3, [%d1], %r1, %r1;", 32),
        ("atom.global.cas.b32 %r3, [%d1], %r3, %r1;", 64),
        ("ld.volatile.global.u32 %r4, [%d1]; shfl.sync.idx.b32 %r3, %r4, 0, 31, -1;", 32),
        (f"atom.global.add.u32 %r4, [%d1], 0; st.shared.u32 [tile], %r4; bar.sync 0; {FIRST}", 32),
    ],
)
def test_kernel_that_waits_for_other_blocks_keeps_them_all_running(tmp_path, wait, limit):
    body = f"again: {wait} setp.eq.u32 %p2, %r3, 0; @%p2 bra again;"
    ptx = kernel(tmp_path, body, TILE, wishes=THREADS, assembles=False)[0]
    assert re.search(r"\.maxnreg (\d+)", ptx)[1] == str(limit)


SHUFFLE = "shfl.sync.bfly.b32 %r4, %r1, 1, 31, -1; st.u32 [%d1], %r4;"
IF_ZERO = f"setp.eq.u32 %p2, %r3, 0; @%p2 bra on; {SHUFFLE} on: bar.sync 0;"
FOR_ALL = "setp.eq.u64 %p2, %d2, 0;"


@pytest.mark.parametrize(
    ("block", "body", "checked"),
    [
        (".reqntid 64", SHUFFLE, 0),
        (".reqntid 16, 2", f"@%p1 bra on; st.u32 [%d2], 1; on: {SHUFFLE}", 0),
        (".reqntid 64", f"{FOR_ALL} @%p2 ret; again: {SHUFFLE} @%p2 bra again;", 0),
        (".reqntid 64", f"@%p1 trap; {SHUFFLE}", 0),
        (".reqntid 64", f"add.cc.u32 %r2, %r1, -1; addc.u32 %r3, 0, 0; {IF_ZERO}", 1),
        (".reqntid 64", f"ld.volatile.global.u32 %r3, [%d2]; {IF_ZERO}", 1),
        (".reqntid 64", f"ld.global.u32 %r3, [%d2]; {IF_ZERO}", 0),
        (".reqntid 1, 64", f"mov.v4.u32 {{%r2, %r3, %r5, %r6}}, %tid; {IF_ZERO}", 1),
        (".reqntid 64", f"shfl.sync.up.b32 %r3|%p2, 7, 1, 0, -1; bra on; on: @%p2 {SHUFFLE}", 1),
        (".reqntid 64", f"bar.warp.sync %r1; {SHUFFLE}", 2),
        (".reqntid 64", f"@%p1 bra on; a: bar.sync 0; bra a; on: {SHUFFLE} bar.sync 0; bra on;", 1),
        (".reqntid 48", SHUFFLE, 1),
        (".maxntid 64", SHUFFLE, 1),
        (".reqntid 64", SHUFFLE.replace("-1", "255"), 1),
        (".reqntid 64", SHUFFLE.replace("-1", "%r1"), 1),
        (".reqntid 64", f"@%p1 {SHUFFLE}", 1),
        (".reqntid 64", f"@%p1 exit; {SHUFFLE}", 1),
        (".reqntid 64", f"@%p1 bar.sync 0; {SHUFFLE}", 1),
        (".reqntid 64", f"@%p1 bar.sync 1, 64; {SHUFFLE}", 1),
        (".reqntid 64", f"again: {SHUFFLE} @%p1 bra again;", 1),
        (".reqntid 64", f"{FOR_ALL} again: {SHUFFLE} @%p1 ret; st.u8 [%d2], 1; @%p2 bra again;", 1),
        (".reqntid 64", f"{FOR_ALL} @%p1 bra on; st.u32 [%d2], 1; @%p2 ret; on: {SHUFFLE}", 1),
    ],
)
def test_warp_call_goes_unchecked_only_if_every_lane_must_come(tmp_path, block, body, checked):
    ptx = kernel(tmp_path, body, attributes=block, wishes=THREADS, assembles=not checked)[0]
    assert (ptx.count("gpuwhy_meet,"), "gpuwhy_stores_taint," in ptx) == (checked, bool(checked))


@pytest.mark.parametrize("seed", range(4))
def test_random_synchronisation_assembles(tmp_path, seed):
    chooser = random.Random(seed)
    more = [
        "shfl.sync.down.b32 %r4|%p2, %r3, 1, 31, %r1; st.u32 [%d1], %r4;",
        "@%p1 bar.warp.sync 255;",
        "atom.cas.b32 %r3, [%d2], 0, 1; membar.gl;",
        "cp.async.ca.shared.global [%r2], [%d1], 4; cp.async.wait_all;",
        "@!%p1 ret;",
        STORE,
    ]
    steps = [
        chooser.choice(STEPS + more).format(**{name: chooser.randint(1, 8) for name in "abc"}, n=8)
        for _ in range(14)
    ]
    assert not kernel(tmp_path, f"{OWN} again: {' '.join(steps)}", TILE, wishes=THREADS)[2]["gap"]


def test_shadow_covers_only_the_arrays_when_a_line_comes_before_them(tmp_path):
    (tmp_path / "k.ptx").write_text(
        f'{HEAD}.file 1 "k.cu"\n.entry k() {{ {REGISTERS}\n.loc 1 1 0\n{TILE} {OWN} {STORE} ret; }}'
    )
    assert "%total_smem_size" not in rewrite(tmp_path / "k.ptx", tmp_path, wishes=THREADS)[0]


def test_flag_that_a_called_function_polls_is_a_flag_for_its_writer(tmp_path):
    wait = """.func wait(.param .u64 flag) { .reg .b64 %f; .reg .b32 %v; .reg .pred %p;
        ld.param.u64 %f, [flag];
        again: atom.add.u32 %v, [%f], 0; setp.eq.u32 %p, %v, 0; @%p bra again; ret; }"""
    body = """{ .param .u64 f; st.param.u64 [f], %d1; call wait, (f); }
        membar.gl; st.volatile.global.u32 [%d1+4], 1;"""
    ptx = kernel(tmp_path, body, wait, wishes=THREADS)[0]
    assert "call (gw_result), gpuwhy_signal" in ptx[ptx.index("membar.gl") :]
