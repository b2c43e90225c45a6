"""What docs/log-format.md says beyond the records, which a Rust test checks."""

import re
import sys

from hooks.checks import traced
from support import ROOT, pip_target, run

PAGE = (ROOT / "docs/log-format.md").read_text()


def test_the_duckdb_query():
    (query,) = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
    script = "import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall())"
    env = {"PYTHONPATH": pip_target("duckdb==2.0.0")}
    result = run(sys.executable, "-c", script, query, folder=traced("launches.c").folder, env=env)
    assert result.stdout.startswith("[('axpy', 7), ")


def test_the_listed_variables_are_the_ones_that_are_logged():
    listed = re.findall(r"`([A-Z_]+)`", PAGE.partition("## The environment")[2])
    source = "".join(file.read_text() for file in (ROOT / "shim").glob("**/src/**/*.rs"))
    mentioned = {*re.findall(r'"([A-Z]+_[A-Z_]+)"', source), "API_TOKEN"}
    given = {name: 0 for name in mentioned if not name.startswith(("MEMTRACE_", "LD_"))}
    header = traced("two_calls.c", **given).records()[0]
    assert {name for name, _ in header["env"] if not name.startswith("MEMTRACE_")} == set(listed)
