import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from tests.faults.suite import run_suite

parser = argparse.ArgumentParser(description="Run the long fault suite on a broker of its own.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=105)
parser.add_argument("--signatures", type=int, default=100_000)
parser.add_argument("--rate", type=float, default=150, help="signatures a second")

folder = Path(tempfile.mkdtemp(prefix="inkgate-faults-"))
options = vars(parser.parse_args())
print(f"Logs are in {folder}, which is kept if the run fails.")
counts = run_suite(folder, **options, report=partial(print, flush=True))
shutil.rmtree(folder)
print("Outputs and tables equal the embedded run's.")
for name, number in counts.items():
    print(f"{number:8}  {name}")
