"""ICON's log and CSV: what is read from them, and what their tree does to a comparison."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfwatch
from perfwatch import InputError
from perfwatch.formats import run_file
from perfwatch.formats.values import duration
from perfwatch.model import SideRuns
from perfwatch.model.tree import MOST_LEVELS, timer_tree
from perfwatch.project.config import Config
from perfwatch.report.blueline.page import format_page
from perfwatch.report.markdown import format_markdown
from perfwatch.report.terminal import format_text
from perfwatch.verdicts.over_time import against_reference

# Depth, name, calls of all four ranks, and the slowest rank's seconds.
LOOP = [
    (0, "total", 4, 100.0),
    (1, "dynamics", 40, 60.0),
    (2, "solve", 200, 40.0),
    (3, "halo", 800, 5.0),
    (2, "diffuse", 40, 15.0),
    (1, "physics", 40, 30.0),
    (2, "halo", 80, 2.0),
    (2, "check", 40, 0.001),
    (0, "exchange", 880, 7.0),
]
SETTING_UP = [(0, "model_init", 4, 250.0), (1, "physics", 4, 3.0)]
COLUMNS = ("t_min", "min rank", "t_avg", "total min (s)", "total max (s)", "total max rank")
ONE_RANK = ("t_min", "t_avg", "total min (s)", "total max (s)")


def table(timers, columns=COLUMNS, title="Timer report, ranks 0-3"):
    def cell(column, seconds):
        if column.endswith(("rank", " r")):
            return "[2]"
        plain = {"# PEs": "4", "total min (s)": f"{seconds / 2:.3f}", "total max (s)": seconds}
        return plain.get(column, f"{seconds:.4f}s" if column == "total max" else "01m23s")

    def line(name, *cells):
        shown = (f"{one:.3f}" if isinstance(one, float) else one for one in cells)
        return f" {name:<30}" + "".join(f"   {one:<14}" for one in shown)

    header = line("name", "# calls", *columns)
    rule = line("-" * 30, *["-" * 14] * (1 + len(columns)))
    rows = [
        line(
            "   " * (depth - 1) + " L " * min(depth, 1) + name,
            calls,
            *(cell(c, s) for c in columns),
        )
        for depth, name, calls, s in timers
    ]
    return [f" {title}", "", rule, header, rule, "", *rows, " " + "-" * (len(header) - 2), ""]


def log(*lines):
    return "\n".join([" master_control: start", *lines, " clean-up finished", ""]).encode()


def spent(run):
    return {
        r.name: (pytest.approx(r.value * (r.calls or 1)), r.calls, r.parent) for r in run.results
    }


def test_a_timer_is_its_slowest_ranks_total_in_one_ranks_calls(read):
    assert spent(read(log(*table(SETTING_UP), *table(LOOP)))) == {
        "total": (100, 1, None),
        "dynamics": (60, 10, "total"),
        "solve": (40, 50, "dynamics"),
        "halo(parent=solve)": (5, 200, "solve"),
        "diffuse": (15, 10, "dynamics"),
        "physics": (30, 10, "total"),
        "halo(parent=physics)": (2, 20, "physics"),
        "check": (0.001, 10, "physics"),
        "exchange": (7, 220, None),
        "model_init(outside=total)": (250, 1, None),
        "physics(outside=total)": (3, 1, "model_init(outside=total)"),
    }


def wrapped(lines, prefix=""):
    return [
        f"{prefix} {line[at : at + 79]}" for line in lines for at in range(1, max(len(line), 2), 79)
    ]


PRINTED = {
    "wrapped by Intel's Fortran": wrapped(table(LOOP)),
    "wrapped, with a rank": [line.rstrip() for line in wrapped(table(LOOP), " 0:")],
    "wrapped, beside another rank": [
        x for line in wrapped(table(LOOP), " 0:") for x in (line, " 3:  1.5 hPa")
    ],
    "a count of ranks": table(LOOP, (*COLUMNS, "# PEs"), "Timer report, ranks 0-63"),
    "older headings": table(LOOP, ("t_avg", "max r", "total max", "total max r")),
    "no title": table(LOOP, title=""),
    "no rule below": table(LOOP)[:-2],
    "ranks in parts": table(LOOP, title="Timer report, ranks 0-1,8,9"),
    "a time stamp": [f"2025-05-05T22:22:43.808: {line}" for line in table(LOOP)],
    "a clock that grows": [f"[{9.5 + at / 10:.1f}] {line}" for at, line in enumerate(table(LOOP))],
    "a date and a rank": [f"2025-05-05 22:22:43   0: {line}" for line in table(LOOP)],
    "mpiexec's tag": [f"[1,0]<stderr>:{line}" for line in table(LOOP)],
    "in colour": [f"\x1b[31m{line}\x1b[0m".replace("  ", " \xa0") for line in table(LOOP)],
    "lines between": [x for line in table(LOOP) for x in (line, " PE 3 step 5 0.3", "-" * 30)],
    "text after a row": [line + " PE 3: x" * ("[2]" in line) for line in table(LOOP)],
    "a quicker model too": table([(0, "total", 8, 90.0)], title="Timer report, ranks 4-11")
    + table(LOOP),
}


@pytest.mark.parametrize("how", PRINTED)
def test_a_table_is_the_same_however_it_was_printed(read, how):
    assert spent(read(log(*PRINTED[how]))) == spent(read(log(*table(LOOP))))


def test_a_log_may_start_with_a_bracket_and_hold_any_bytes(read):
    assert read(b"[0] \xff\xfe\x00\n" + log(*table(LOOP))) == read(log(*table(LOOP)))


@given(st.randoms(use_true_random=False), st.booleans())
def test_tables_that_ranks_print_at_once_are_kept_apart(read, random, labelled):
    writer = [(0, "model_init", 1, 9.0), (1, "grid", 1, 8.0), (0, "output", 2, 14.0)]
    own = [table(LOOP), table(writer, COLUMNS if labelled else ONE_RANK, "Timer report")]
    if labelled:
        own = [[f"{4 * rank}: {line}" for line in lines] for rank, lines in enumerate(own)]
    apart, turns = spent(read(log(*own[0], *own[1]))), [0] * len(own[0]) + [1] * len(own[1])
    random.shuffle(turns)
    assert spent(read(log(*(own[rank].pop(0) for rank in turns)))) == apart
    assert apart["output(outside=total)"] == (14, 2, None)


def test_each_ranks_detailed_report(read):
    def report(rank, seconds):
        return [
            f" Timer report of PE {rank}",
            " th name                        # calls       t_min   t_average   t_max   t_total",
            f" 00 total                  1  1h02m  1h02m  1h02m  1h02m  {3720 + seconds:.5f}",
            f" 00  L step               10  2.0000s  3.0000s  4.0000s  27m37s  {seconds:.5f}",
        ]

    found = spent(read(log(*report(0, 30.5), *report(1, 31.25))))
    assert found == {"total": (3751.25, 1, None), "step": (31.25, 10, "total")}


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0.00212s", 0.00212), ("27m37s", 1657), ("1h02m", 3720), ("01d02h", 93600), ("2 ms", 0.002)],
)
def test_times_with_their_units(text, seconds):
    assert duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (log(*table(SETTING_UP), *table(LOOP)[:9]), "cut short"),
        (log(*table(LOOP))[:760], "cut short"),
        (log(*table([])), "no rows"),
        (log(*table(LOOP, ("t_min", "t_avg"))), "no column 'total max"),
        (b" mo_atmo_model: the run ends here\n", "known format.*CSV.*ICON.*asv"),
        (b"a,b\n1,2\n", r"known format.*'name,time \(ms\)'"),
        (b"name,time\na,1\n", "line 2: the time has no unit"),
        (b"name,time (s)\n", "no timers"),
        (b"name,cpu time (s),gpu time (s)\na,1,2\n", "line 1 has several times"),
        (b"name,time (s)\na,1\nb\n", "line 3 has no time"),
        (b"name,time (s)\n,1\n", "line 2 has no name"),
        (b"name,time (s)\na,fast\n", "line 2: 'fast' is no time"),
        (b"name,time (s)\na,-1\n", "line 2: .* negative"),
        (b"name,time (s)\na,1,5\n", "line 2 has more cells"),
        (b'name,time (s)\na,"1,234"\n', "line 2: the comma in '1,234' may mark"),
        (b"name;time (s)\na;1,5\nb;1.5\n", "line 3: .* another decimal mark"),
        (b"name,time (s)\na,1\na,2\n", "line 3: 'a' stands twice"),
        (b"name,time (s),calls\na,1,2.5\n", "line 2: '2.5' is no number of calls"),
        (b"name,time (s),parent\na,1,b\n", "line 2: no timer is called 'b'"),
        (b"name,time (s),parent\na,1,b\nb,1,a\n", "line 2: 'a' lies within itself"),
        (
            b"name,s,parent\n0,1,\n" + b"".join(b"%d,1,%d\n" % (n + 1, n) for n in range(300)),
            "200 l",
        ),
        ("name,time (s)\né,1\n".encode("cp1252"), "line 2 is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_with_its_cause(local, write, content, cause):
    [problem] = local.ingest(write("timers.txt", content)).problems
    assert re.search(f"timers.txt: .*{cause}", problem)


@pytest.mark.parametrize(
    "text",
    [
        "name,time (ms),calls,parent\nstep,1500,10,\nhalo,250.5,2000,step\n",
        "Parent;Timer;Calls;Time [ms]\r\n;step;10;1.500,00\r\nstep;halo;2.000;250,5\r\n;;;\r\n",
        "sep=\t\nRun\n\nname\ttime\tcalls\tparent\nstep\t1.5 s\t10\t-\nhalo\t250.5ms\t2000\tstep",
        'name, time_ms, calls, parent\n"step", "1,500.0", 10.0\n'
        '# a note\nhalo, 2.505E+2, "2,000", step',
        "name,time,unit,calls,parent\nstep,1.5,s,10,\nhalo,250500,µs,2 000,step\n\nA note\n",
        "Time (%),TotalDurationNs,Calls,Min (ns),Name,Parent\n"
        "9,1.5e9,10,1,step,\n1,250500000,2000,1,halo,step",
        "name,mean (s),calls,parent\nhalo,0.00012525,2000,step\nstep,0:00:00.15,10,\n",
        "parent,stencil,GPU time (s),calls,GPU\n#N/A,step,1.5,10,0\nstep,halo,0.2505,2000\n",
        "name,median (s),time (s),calls,parent\nstep,9,1.5,10,\nhalo,9,0.2505,2000,step\n",
        "name,time (s),calls,parent\nstep,1.5,10,\nhalo,0.2505,2000,step\nTotal,1.7505,2010,\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_as_people_and_spreadsheets_save_it(read, text, encoding):
    found = spent(read(text.encode(encoding)))
    assert found == {"step": (1.5, 10, None), "halo": (0.2505, 2000, "step")}


def test_the_manuals_example(read, checkout):
    [example] = re.findall(r"```csv\n(.*?)```", (checkout / "docs/adopting.md").read_text(), re.S)
    assert spent(read(example.encode()))["halo"] == (0.0957, 60, "advection")


def test_csv_rows_without_a_time_and_in_other_units(read):
    run = read(b"name,value,unit,calls\na,,s,1\nb,nan,s,1\nc,0,s,0\nd,8,GB/s,4\ne,2,,\n")
    assert [(r.status, r.value, r.unit) for r in run.results] == [
        ("skipped", None, "seconds"),
        ("failed", None, "seconds"),
        ("skipped", None, "seconds"),
        ("ok", 8, "GB/s"),
        ("ok", 0.002, "seconds"),  # by --unit
    ]


def test_github_action_benchmarks_units_and_facts(read, documents):
    time, rate = read(json.dumps(documents["github-action-benchmark"]).encode()).results
    assert (time.value, time.unit, rate.value, rate.unit) == (0.0015, "seconds", 2, "cells/s")
    assert time.facts == {"range": "± 0.1", "extra": "a note"}


@pytest.fixture
def compared(write):
    def compare(head, base=LOOP, **options):
        sides = {"main.log": base, "pr.log": head}
        files = (write(name, log(*table(SETTING_UP), *table(own))) for name, own in sides.items())
        return perfwatch.compare(*files, **options)

    return compare


def slower(**seconds):
    return [(depth, name, calls, own + seconds.get(name, 0)) for depth, name, calls, own in LOOP]


def test_a_slowdown_counts_once_and_is_shown_in_its_tree(compared):
    comparison = compared(slower(total=50, dynamics=50, diffuse=50), reference="main.log")
    (total,) = comparison.totals
    assert (total.base, total.head, total.verdict) == (100, 150, "regressed")
    assert [(mover.name, mover.share) for mover in total.movers] == [("diffuse", 1)]
    assert (total.matched.rows, total.matched.reference) == (1, 100)
    assert "in total > dynamics" in format_markdown(comparison)
    assert re.search('"depth": ?3', format_page(comparison))
    lines = format_text(comparison).splitlines()
    column = lines[3].index("benchmark")
    assert [line[column:] for line in lines[4:9]] == [
        "total",
        "  dynamics",
        "    diffuse",
        "    solve",
        "      halo(parent=solve)",
    ]


def test_a_timer_is_the_mover_where_those_within_it_explain_little(compared):
    (total,) = compared(slower(total=60, dynamics=60, diffuse=10)).totals
    assert [mover.name for mover in total.movers] == ["dynamics"]


def test_the_last_digit_is_no_finding_and_a_real_rise_from_it_is(compared):
    short = [(0, "total", 4, 1.0), (1, "a", 4, 0.003)]
    assert not compared([short[0], (1, "a", 4, 0.004)], short).got_worse
    assert not compared(slower(check=0.003)).got_worse
    assert [row.name for row in compared(slower(check=1)).worse_rows] == ["check"]


def test_a_total_covers_only_the_timers_within_it(compared):
    assert not compared([one for one in LOOP if one[1] != "diffuse"]).got_worse
    assert "exchange" in compared(LOOP[:-1]).shortfall


def test_a_run_that_ended_after_setting_up_has_no_verdict(write):
    whole = write("main.log", log(*table(SETTING_UP), *table(LOOP)))
    comparison = perfwatch.compare(whole, write("pr.log", log(*table(SETTING_UP))))
    assert comparison.shortfall and not comparison.has_regression


@pytest.mark.parametrize(("setting", "seconds"), [('["dynamics", "solve"]', 60), ('"halo"', 7)])
def test_configured_timers_count_once_too(compared, write, setting, seconds):
    write("perfwatch.toml", f"total_timer = {setting}".encode())
    assert compared(LOOP).totals[0].base == pytest.approx(seconds)


def test_a_reference_of_nested_timers_for_some_programs(write):
    write("perfwatch.toml", b'total_timer = "*"\n[mapping]\nsolve = "solver"')
    own = write("own.csv", b"name,time (s),calls\nsolver,20,50\ndiffuse,5,10\n")
    comparison = perfwatch.compare(own, own, reference=write("icon.log", log(*table(LOOP))))
    assert {row.name: row.speedup for row in comparison.rows} == pytest.approx(
        {"solve": 2, "diffuse": 3}
    )
    assert comparison.totals[0].matched.reference == pytest.approx(55)


def test_mains_total_against_a_reference_counts_the_outermost_matched_timers(read):
    theirs = SideRuns.of("reference", [read(b"name,s\ndynamics,30\nsolve,20\nphysics,10")])
    found = against_reference({"commit": [read(log(*table(LOOP)))]}, theirs, Config(), 1)
    own, reference = found.totals()
    assert (own[0], reference[0]) == pytest.approx((60 + 30, 10 * (30 + 10)))


def test_a_mapping_may_not_add_a_timer_to_one_that_contains_it(compared, write):
    write("perfwatch.toml", b'[mapping]\nall = ["dynamics", "solve"]')
    with pytest.raises(InputError, match="dynamics contains solve"):
        compared(LOOP, reference="main.log")


def test_the_tree_follows_renames_and_mappings(compared, write):
    write("perfwatch.toml", b'[renamed]\ndynamics = "dycore"\n[mapping]\nsolver = "solve"')
    parents = {row.name: row.parent for row in compared(LOOP, reference="main.log").rows}
    assert (parents["solver"], parents["halo(parent=solve)"]) == ("dycore", "solver")


@pytest.mark.parametrize(
    ("base", "head", "seconds"),
    [
        ("a,6,\nb,2,a\nc,4,", "a,6,\nb,2,a\nc,4,\nd,1,", (10, 11)),
        ("a,6,\nc,4,", "a,6,\nc,4,", (10, 10)),
        ("a,6,\nb,2,\nc,4,", "new,8,\na,6,new\nb,2,new\nc,4,", (12, 12)),
        ("a,6,\nb,2,a\nc,4,\nTotal,10,", "a,6,\nb,2,a\nc,4,\nTotal,10,", (10, 10)),
    ],
    ids=["a new timer", "no nesting", "a new parent", "a spreadsheet's sum"],
)
def test_a_csvs_total_is_that_of_its_outermost_timers(write, base, head, seconds):
    files = (
        write(f"{at}.csv", f"name,s,parent\n{rows}".encode())
        for at, rows in enumerate((base, head))
    )
    (total,) = perfwatch.compare(*files).totals
    assert (total.base, total.head) == seconds


def test_tables_keep_their_meaning_in_the_store_and_in_run_files(local, write, read, tmp_path):
    files = {
        "icon": log(*table(LOOP)),
        "flat": b"name,s\na,2\nb,1",
        "stated": b"name,s,parent\na,2,\nb,1,",
    }
    for label, content in files.items():
        path = write(f"{label}/timers.log", content)
        write(f"{label}/errors.log", b"")
        done = local.ingest(label, label=label)
        assert (done.runs, len(done.ignored), done.problems) == (1, 1, ())
        stored, direct = (perfwatch.compare(side, side) for side in (label, path))
        assert [replace(one, side="") for one in (*stored.rows, *stored.totals)] == [
            replace(one, side="") for one in (*direct.rows, *direct.totals)
        ]
        assert bool(stored.totals) == (label != "flat")
        assert read(run_file.write(read(content), tmp_path).read_bytes()) == read(content)


def test_a_run_files_parents_may_form_a_circle_of_any_length(compared):
    [first, *_] = compared(LOOP).rows
    rows = [
        replace(first, benchmark=f"{at}", params={}, head_parent=f"{(at + 1) % 500}")
        for at in range(500)
    ]
    tree = timer_tree(rows)
    assert sorted(int(node.row.name) for node in tree) == list(range(500))
    assert max(node.depth for node in tree) == MOST_LEVELS


def test_a_real_log(shared_data):
    path = shared_data / "icon" / "timer_report.log"
    comparison = perfwatch.compare(path, path)
    rows = {
        row.name: (pytest.approx(row.head * row.head_calls), row.head_calls)
        for row in comparison.rows
    }
    assert rows["nh_solve"] == (0.557, 5) and rows["physics"] == (1.72, 1)
    assert rows["physics(outside=total)"] == (1.808, 1)
    assert rows["wrt_output(outside=total)"] == (14.332, 2)
    assert comparison.totals[0].base == 16.071 and not comparison.got_worse
