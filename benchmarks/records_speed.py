"""How long `runs list` takes on 100,000 runs, and `runs import` on a million dispatches.

python benchmarks/records_speed.py
"""

import contextlib
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lanewise.records import database, store
from lanewise.results.records import Measurement, Record

RUNS, DISPATCHES, KERNELS = 100_000, 1_000_000, 200
TRACE = (
    '"Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name",'
    '"Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size",'
    '"VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y",'
    '"Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"\n',
    '"KERNEL_DISPATCH","Agent 1",1,1,8343,{0},10,"{1}",{0},{2},{3},0,0,8,0,16,256,1,1,65536,1,1\n',
)
COUNTERS = (
    '"Correlation_Id","Dispatch_Id","Agent_Id","Process_Id","Grid_Size","Kernel_Name",'
    '"Workgroup_Size","Counter_Name","Counter_Value","Start_Timestamp","End_Timestamp"\n',
    '{0},{0},"Agent 1",8343,65536,"{1}",256,"SQ_WAVES",{0}.000000,{2},{3}\n',
)


def dispatches():
    draw, clock_ns = random.Random(0), 1_550_151_853_029_637
    for index in range(DISPATCHES):
        name = f"void at::native::kernel_{draw.randrange(KERNELS)}<4, float>(int, float*, float*)"
        start_ns, clock_ns = clock_ns + 900, clock_ns + draw.randrange(2_000, 90_000)
        yield index, name, start_ns, clock_ns


def write_csv(path, header, row):
    with path.open("w") as file:
        file.write(header)
        file.writelines(row.format(*it) for it in dispatches())


def write_database(path):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE kernels (dispatch_id, name, start, end)")
        connection.executemany("INSERT INTO kernels VALUES (?, ?, ?, ?)", dispatches())


def fill_store(path):
    timed = Measurement("sum", "float32 [1048576]", 4.2, "measured", samples_us=[4.2] * 100)
    with database.writing(path) as connection:
        for index in range(RUNS):
            record = Record("bench", f"problem_{index}.py", "gpu:0", "Radeon", "all correct")
            store.insert(connection, Record(**vars(record) | {"measurements": (timed,)}))


def measure(title, home, *words):
    """The whole command, start-up included."""
    command, started = [sys.executable, "-m", "lanewise", "runs", *words], time.perf_counter()
    environment = {**os.environ, "LANEWISE_HOME": str(home)}
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode, wall_s = status, time.perf_counter() - started
    assert status == 0
    cpu_s = usage.ru_utime + usage.ru_stime
    print(f"{title:<52} {cpu_s:6.2f} s of CPU {wall_s:6.2f} s {usage.ru_maxrss / 1e3:5.0f} MB")


def main():
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        fill_store(home / store.FILE_NAME)
        measure(f"list the newest 20 of {RUNS:,} runs", home, "list", "--limit", "20")
        measure("list them all", home, "list", "--all")
        measure("list them all as JSON", home, "list", "--json", "-")
        for title, layout in (("kernel_trace.csv", TRACE), ("counter_collection.csv", COUNTERS)):
            write_csv(home / "trace", *layout)
            measure(f"import {DISPATCHES:,} dispatches: {title}", home, "import", home / "trace")
        write_database(home / "results.db")
        measure(f"import {DISPATCHES:,} dispatches: SQLite", home, "import", home / "results.db")


if __name__ == "__main__":
    main()
