"""Profilers' files, from the real tools where ../shared has them, and made up otherwise."""

import contextlib
import csv
import io
import os
import random
import re
import sqlite3
import statistics
from decimal import Decimal
from pathlib import Path

import pytest

from lanewise.measure.profilers import files, rocpd
from lanewise.measure.profilers.numerals import NumeralError, Numerals
from lanewise.results.errors import InputError

SAMPLES = Path(__file__).parents[4] / "shared/samples"
TRACE = """Kind,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Grid_Size_X
KERNEL_DISPATCH,1,"void scale<float>(float*, int)",8819330200067564,8819330200069064,64
KERNEL_DISPATCH,2,fill.kd,8819330200167564,8819330200177564,64
"""
NCU = """"ID","Process ID","Kernel Name","Context","Metric Name","Metric Unit","Metric Value"
"0","7","fill(float *)","1","dram__bytes.sum","Mbyte","1.50"
"0","7","fill(float *)","1","gpu__time_duration.sum","msecond","1.25"
"1","7","fill(float *)","1","dram__bytes.sum","Kbyte","500.00"
"1","7","fill(float *)","1","gpu__time_duration.sum","us","750.00"
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="profile.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files.read_run(path).record

    return read


def times(record):
    return {it.name: (it.launches, it.time_us) for it in record.measurements}


@pytest.mark.parametrize(
    ("file", "kernels", "name", "launches", "time_us"),
    [
        ("rocprofv3_kernel_trace_2024.csv", 3, "addition_kernel", 4, 115.799),
        ("rocprofv3_kernel_trace_2025.csv", 4, "addition_kernel", 3, 11.4),
        ("rocprofv3_counter_collection_gfx950_lds.csv", 3, "__amd_rocclr_copyBuffer", 68, 2.42),
        ("rocprofv2_pmc_mi300x.csv", 1, "vecCopy", 3, 15.04),
        ("rocprof_v1_results.csv", 8, "merge_path_kernel", 11, 20.2),
        ("rocprof_v1_results.stats.csv", 8, "merge_path_kernel", 11, None),
        ("ncu_details_h100.csv", 3, "transpose_naive", 1, 312.512),
    ],
)
def test_real_files(file, kernels, name, launches, time_us):
    if not SAMPLES.is_dir():
        pytest.skip("needs ../shared/samples")
    measurements = files.read_run(SAMPLES / file).record.measurements
    first = measurements[0]
    assert (len(measurements), first.details["short_name"]) == (kernels, name)
    assert (first.launches, first.time_us) == (
        launches,
        time_us and pytest.approx(time_us, rel=0.003),
    )


def spelled(number, thousands, point):
    return f"{number:,f}".translate({ord(","): thousands, ord("."): point})


@pytest.mark.parametrize("seed", range(150))
def test_any_spreadsheets_copy_reads_as_the_original(read, seed):
    draw = random.Random(seed)
    thousands, point = draw.choice(
        [("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","), ("'", ".")]
    )
    unit, unit_ns = draw.choice([("", 1), (" (ns)", 1), ("_us", 10**3), (" [ms]", 10**6)])
    rows, expected = [["Kernel_Name", f"Start_Timestamp{unit}", f"End_Timestamp{unit}", "Note"]], {}
    for _ in range(draw.randint(1, 30)):
        name = draw.choice(["a", "b<1, 2>", 'c<"x;y">', "größe"])
        start_ns, time_ns = draw.randrange(10**15, 10**16), draw.randrange(10 ** draw.randint(1, 9))
        ends = (Decimal(it) / unit_ns for it in (start_ns, start_ns + time_ns))
        rows.append([f"void {name}(int)", *(spelled(it, thousands, point) for it in ends), "-"])
        expected.setdefault(name, []).append(time_ns / 1000)
    rows[0] = [draw.choice([str.upper, str.lower, str])(title) for title in rows[0]]
    order, text = draw.sample(range(4), 4), io.StringIO()
    text.write(draw.choice(["", "sep=;\n", "W2025 tool.cpp:12] name, size\nPASSED\n\n"]))
    csv.writer(
        text,
        delimiter=draw.choice(",;\t"),
        lineterminator=draw.choice(["\n", "\r\n", "\r"]),
        quoting=draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    ).writerows([row[at] for at in order] for row in rows)
    encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])

    found = times(read(text.getvalue().encode(encoding)))
    assert found == {name: (len(it), statistics.median(it)) for name, it in expected.items()}


def test_every_cut_says_where_the_file_ends(read):
    for text in (TRACE, NCU, 'ENV gpu="A B"\nRESULT implementation=a repeat=5 median_ms=12.5\n'):
        for size in (size for size in range(1, len(text)) if text[size - 1] != "\n"):
            try:
                said = " ".join(read(text[:size]).notes)
            except InputError as error:
                said = str(error)
            line = text[:size].count("\n") + 1
            assert "cut off" in said and f"line {line}" in said.lower(), text[:size]


def test_mangled_files_are_read_or_refused(read):
    draw, refused = random.Random(0), 0
    stats = "Name,Calls,TotalDurationNs,MinNs\nfill,3,900,200\n"
    counters = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,fill,SQ_WAVES,1.5e+03\n"
    log = 'ENV gpu="A"\nRESULT implementation=a repeat=5 median_ms=12.5\n'
    pieces = [*',;"\n\r\0-.e9\\ =\u0663\xb2', "", "9" * 400, "e99", "nan", "Kernel_Name"]
    for _ in range(2500):
        text = draw.choice([TRACE, NCU, stats, counters, log])
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(text))
            text = text[:at] + draw.choice(pieces) + text[at + draw.randint(0, 4) :]
        try:
            assert all((it.time_us or 0) >= 0 for it in read(text).measurements)
        except InputError:
            refused += 1
    assert 500 < refused < 2400


@pytest.mark.parametrize(
    ("text", "others", "options", "value"),
    [
        ("1,234", ["2.5"], {}, 1234),
        ("1,234", ["2,5"], {}, 1.234),
        ("1.234", ["1.000.000"], {}, 1234),
        ("1.234", [], {"whole": True}, 1234),
        ("0.123", [], {"whole": True}, 0.123),
        ("1,5E+03", [], {}, 1500),
        ("12,34,567.5", [], {}, 1234567.5),
        ("1,234", [], {}, "ambiguous"),
        ("1,2,3", [], {}, "not a number"),
        ("1.234,5.6", [], {}, "not a number"),
    ],
)
def test_separators_are_never_guessed(text, others, options, value):
    if isinstance(value, str):
        with pytest.raises(NumeralError, match=value):
            Numerals(others).number(text, **options)
    else:
        assert Numerals(others).number(text, **options) == value


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (re.sub(r"8819\d+", "8.81933E+15", TRACE), ":2: Start_Timestamp: '8.81933E.15' has lost"),
        (TRACE.replace("8819330200069064", "1"), ":2: the dispatch ends before it starts"),
        (TRACE.replace("8819330200177564", "#N/A"), ":3: End_Timestamp: '#N/A' is not a number"),
        (TRACE.replace('"', ""), ":2: the row has 7 cells, and the header 6"),
        (TRACE.replace("End_Timestamp", "Finish"), "no time can be had from the column Start"),
        (TRACE.replace("stamp", "stamp (ticks)"), "in ns, us, ms or s"),
        ("KernelName,BeginNs,EndNs,DurationNs\na,0,9000,90\n", "is not the time from start to end"),
        (NCU.replace(".", ",").replace('"us","750,00"', '"ns","7,500"'), "'7,500' is ambiguous"),
        (NCU.replace("msecond", "cycle"), "'cycle' is not a unit of time"),
        ("==ERROR== ERR_NVGPUCTRPERM - no permission\n", "ERR_NVGPUCTRPERM"),
        ("Name,Calls,TotalDurationNs\nhipMemcpy,1,5\n", "calls such as hipMemcpy, not kernels"),
        ("Domain,Function,Start_Timestamp\n", "traces calls on the host"),
        (TRACE.splitlines()[0] + "\n", "only a heading"),
        ("x" * (2 << 20), "longer than the limit"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"\x7fELF\2\1\1\0\0\0\0\0\0\0\0\0", "neither text nor"),
        ("", "is empty"),
    ],
    ids=lambda it: str(it)[:12],
)
def test_names_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_what_is_not_a_file_of_fit_size_is_refused_unread(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "1_kernel_trace.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    causes = {"1_kernel_trace.csv": "limit of 4 GiB", "pipe": "a pipe", "none": "No such file"}
    for name, cause in {**causes, ".": "name one file in it: .*1_kernel_trace.csv"}.items():
        with pytest.raises(InputError, match=cause):
            files.read_run(tmp_path / name)


def test_rounded_timestamps_do_no_harm_beside_a_duration(read):
    text = "KernelName;BeginNs;EndNs;DurationNs\na.kd;3,59998E+15;3,59998E+15;5.573\n"
    assert times(read(text)) == {"a": (1, 5.573)}


def test_a_summary_has_means_and_no_medians(read):
    text = '"Name","Calls","Duration (Nsec)"\n"a [clone .kd]",4,10000\n"b",1,"20,000"\n'
    b, a = read(text).measurements
    assert (a.name, a.time_us, a.details["mean_us"], b.time_us) == ("a", None, 2.5, 20)


def test_a_message_among_the_rows_is_skipped_and_told(read):
    record = read(TRACE + "Done.\n")
    assert (times(record), record.notes[0][:18]) == (times(read(TRACE)), "Line 4 was skipped")


def test_overloads_stay_apart_and_files_may_be_joined(read):
    text = TRACE + TRACE.replace("float*, int", "float*")
    assert times(read(text)) == {
        "fill": (2, 10),
        "scale<float>(float*, int)": (1, 1.5),
        "scale<float>(float*)": (1, 1.5),
    }


def test_counters_that_are_always_zero_are_unavailable(read):
    rows = [
        "1,a,SQ_WAVES,3",
        "1,a,SQ_WAVES,5",
        "1,a,GL2C_HIT,0",
        "2,a,SQ_WAVES,4",
        "3,b,SQ_WAVES,0",
    ]
    read("Agent_Type,Name,Product_Name\nCPU,x,y\nGPU,gfx1201,Radeon\n" + TRACE, "7_agent_info.csv")
    text = "\n".join(["Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value", *rows, ""])
    record = read(text, "7_counter_collection.csv")
    assert [(it.launches, it.details["counters"]) for it in record.measurements] == [
        (2, {"SQ_WAVES": 6, "GL2C_HIT": None}),
        (1, {"SQ_WAVES": 0}),
    ]
    assert re.search("GL2C_HIT.*stable_std", record.notes[-1])
    assert record.product == "Radeon (gfx1201)"


def test_ncus_units_vary_by_row_and_its_table_outranks_the_programs_output(read):
    (fill,) = read("RESULT checksum=5\n==PROF== Disconnected\n" + NCU).measurements
    assert (fill.launches, fill.time_us, fill.details["counters"]) == (
        2,
        1000,
        {"dram__bytes.sum": 10**6},
    )


def test_ncus_raw_page(read):
    record = read(
        "ID,Process ID,Kernel Name,Context,device__attribute_display_name,"
        "gpu__time_duration.sum,a__b\n"
        ',,,,,ns,Kbyte\n0,7,_Z4fillPf,1,H100,"41,632",2.5\n'
    )
    assert (times(record), record.product) == ({"fill": (1, 41.632)}, "H100")
    assert record.measurements[0].details["counters"] == {"a__b": 2500}


def database(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


DISPATCHES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE d (dispatch_id, name, start, end, vgpr_count);
    INSERT INTO d VALUES (1, 'a(int)', 10, 1010, 8), (2, 'a(int)', 2000, 5000, 8);
    CREATE VIEW kernels AS SELECT *, end - start AS duration FROM d;
    CREATE TABLE c (id, value);
    INSERT INTO c VALUES (1, 2), (1, 4), (2, 10);
"""


@pytest.mark.parametrize(
    "view",
    [
        "counters_collection (dispatch_id, kernel_name, counter_name, value)",
        "kernel_pmc_events (dispatch_id, name, pmc_name, pmc_value)",
    ],
)
def test_rocprofv3s_database_in_either_schema(tmp_path, view):
    script = f"{DISPATCHES} CREATE VIEW {view} AS SELECT id, 'a(int)', 'SQ_WAVES', value FROM c;"
    path = database(tmp_path / "a b?#.db", script)
    (a,) = files.read_run(path).record.measurements
    assert (a.name, a.launches, a.time_us, a.details["vgprs"]) == ("a", 2, 2, 8)
    assert a.details["counters"] == {"SQ_WAVES": 8}
    assert list(tmp_path.iterdir()) == [path]


def test_a_database_with_random_damage_is_read_or_refused(tmp_path):
    path, draw, refused = database(tmp_path / "a.db", DISPATCHES), random.Random(0), 0
    whole = path.read_bytes()
    used = [at for at, byte in enumerate(whole) if byte]
    for at in draw.choices(used, k=300):
        path.write_bytes(whole[:at] + draw.randbytes(2) + whole[at + 2 :])
        try:
            assert all(it.time_us >= 0 for it in files.read_run(path).record.measurements)
        except InputError:
            refused += 1
    assert refused > 100


def test_databases_that_cannot_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(rocpd, "MAX_SECONDS", 0.05)
    endless = """CREATE VIEW kernels (name, duration) AS WITH RECURSIVE n(i) AS
        (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT 'a', max(i) FROM n"""
    cut = database(tmp_path / "cut.db", DISPATCHES)
    os.truncate(cut, 5000)
    causes = {
        cut: "ends at byte 5,000 of 12,288",
        database(tmp_path / "old.db", "CREATE TABLE A (x)"): "not rocprofv3's",
        database(tmp_path / "endless.db", endless): "more than the limit",
        database(tmp_path / "null.db", DISPATCHES.replace("1010", "NULL")): "took None ns",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            files.read_run(path)


RESULT = "RESULT operator=sum implementation=a shape=N=8 dtype=float32 correct=OK median_ms=0.5"
REAL = 'ENV gpu="AMD Radeon RX 9070 XT" arch=gfx1201'
SIMULATED = 'ENV gpu="AMD Radeon RX 9070 XT (simulated)"'


@pytest.mark.parametrize(
    ("lines", "kinds"),
    [
        ([REAL, RESULT], ["measured"]),
        ([f"{RESULT} time_is=measured"], ["measured"]),
        ([RESULT], [None]),
        (["ENV arch=gfx1201", RESULT], [None]),
        ([f"{RESULT} time_is=predicted"], ["predicted"]),
        ([SIMULATED, "ENV seed=1", f"{RESULT} time_is=measured"], ["predicted"]),
        ([SIMULATED.replace('"', ""), RESULT], ["predicted"]),
        (["ENV gpu=AMD_Radeon_(simulated)", RESULT], ["predicted"]),
        (["Device 0: AMD Radeon (simulated)", RESULT], ["predicted"]),
        ([REAL, RESULT, "lanewise: ran on sim:gfx1201 (x): no findings"], ["predicted"]),
        ([SIMULATED, RESULT, REAL, RESULT], ["predicted", "measured"]),
        (
            [REAL, RESULT, "lanewise: ran on gpu:0", RESULT, "lanewise: ran on sim:h100"],
            ["measured", "predicted"],
        ),
    ],
)
def test_a_simulated_runs_lines_never_come_back_as_measured(read, lines, kinds):
    assert [it.time_is for it in read("\n".join([*lines, ""])).measurements] == kinds


def test_result_lines_among_other_output(read):
    lines = [
        f"12:00:01 \x1b[32m{REAL} torch=2.13.0\x1b[0m",
        "the result is=fine",
        f"[rank0] {RESULT} repeat=50",
        RESULT.replace("median_ms=0.5", "MEDIAN_US=2,5"),
        RESULT.replace("=a", "=b").replace("OK", "FAIL").replace("0.5", "NA"),
    ]
    record = read("\r\n".join([*lines, ""]))
    assert [
        (it.name, it.case, it.launches, it.time_us, it.correct) for it in record.measurements
    ] == [
        ("a", "sum float32 N=8", 50, 500, True),
        ("a", "sum float32 N=8 #2", None, 2.5, True),
        ("b", "sum float32 N=8", None, None, False),
    ]
    assert (record.product, record.versions) == ("AMD Radeon RX 9070 XT", {"torch": "2.13.0"})
