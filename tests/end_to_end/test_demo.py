"""scripts/demo, on the binaries that are already built."""

from support import PROGRAMS, ROOT, analyzer, new_folder, run


def test_the_demo_says_that_it_is_simulated_and_shows_each_faulty_line():
    env = {"CARGO_TARGET_DIR": new_folder() / "a folder with spaces"}
    shown = run(ROOT / "scripts/demo", analyzer().parent, gpu=False, env=env).stdout
    assert "SIMULATED" in shown
    faulty = [line for line in (PROGRAMS / "demo.c").read_text().splitlines() if "); // " in line]
    assert len(faulty) == 3
    for line in faulty:
        assert line.split(";")[0].strip() in shown
