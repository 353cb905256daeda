"""Loads a run's calls and figures into pandas: python3 load_calls.py RUN"""

import json
import subprocess
import sys

import pandas  # type: ignore

run = sys.argv[1]

stats = json.loads(subprocess.check_output(["mpitrace", "stats", run, "--json"]))
print(f"{stats['program']} on {stats['date']}, job {stats['job_id']}")
print(pandas.DataFrame(stats["by_rank"]).set_index("rank")[["useful_seconds", "mpi_seconds"]])

with subprocess.Popen(["mpitrace", "dump", run, "--csv"], stdout=subprocess.PIPE) as dump:
    calls = pandas.read_csv(dump.stdout, usecols=["rank", "call", "site", "duration"])
times = calls.groupby(["call", "site"])["duration"].agg(["count", "sum", "median", "max"])
print(times.nlargest(10, "sum").to_string())
