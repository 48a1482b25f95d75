import argparse
import faulthandler
import shutil
import tempfile
from functools import partial
from pathlib import Path

from tests.faults.suite import run_suite
from tests.rig.proxy import brokers_behind_links

parser = argparse.ArgumentParser(description="Run the long fault suite on three brokers.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=72)
parser.add_argument("--signatures", type=int, default=50_000)
parser.add_argument("--rate", type=float, default=60, help="signatures a second")

faulthandler.enable()
folder = Path(tempfile.mkdtemp(prefix="inkgate-faults-"))
options = vars(parser.parse_args())
print(f"Logs are in {folder}, which is kept if the run fails.", flush=True)
with brokers_behind_links(folder / "brokers") as (brokers, links):
    counts = run_suite(folder, brokers, links, **options, report=partial(print, flush=True))
shutil.rmtree(folder)
print("Outputs and rows equal the embedded run's, with no repeats.")
for name, number in counts.items():
    print(f"{number:8}  {name}")
