import sys

import pytest

import rxlucid

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]  # They use /proc and /dev/full.


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """Small inputs for each command, in a folder that no command writes to."""
    folder = tmp_path_factory.mktemp("inputs")
    rxlucid.write_cohort(rxlucid.simulate(60), folder / "cohort.jsonl")
    rxlucid.train(folder / "cohort.jsonl", folder / "model", model="frequent", threads=1)
    for name, drug in (("visits", "metformin"), ("older", "lisinopril")):
        rows = "".join(f"p{number * 7919},2024-01-15,E11.9,{drug}\n" for number in range(300))
        (folder / f"{name}.csv").write_text(f"patient,date,diagnosis,drug\n{rows}")
    (folder / "sigs.txt").write_text("".join(f"{number} mg po bid\n" for number in range(1, 300)))
    (folder / "drugs.csv").write_text("Drug 1,Drug 2,Level\nwarfarin,ibuprofen,Minor\n")
    pairs = "".join(f"{dose} mg po daily,TAKE {dose} MG DAILY\n" for dose in range(1, 90))
    (folder / "pairs.csv").write_text(f"source,target\n{pairs}")
    return folder
