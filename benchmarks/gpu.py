"""The trainer from arrays alone, with no Neo4j: python -m benchmarks.gpu [DEVICE]"""

import sys

from benchmarks import unsupervised
from benchmarks.measure import HEADER, Row, print_line, timed
from heteromed.models.settings import Settings
from heteromed.simulation.arrays import simulated_arrays
from heteromed.simulation.clinic import PAPER_SCALE
from heteromed.training import fit, usable_device

if __name__ == "__main__":
    device = usable_device(sys.argv[1] if len(sys.argv) > 1 else "auto")
    data = simulated_arrays(PAPER_SCALE)
    fit(simulated_arrays(500), Settings(epochs=1), device)
    with timed() as side:
        fitted = fit(data, Settings(), device)
    print_line(HEADER)
    check = f"{len(fitted.history)} epochs, validation MAP@10 {fitted.validation_map:.3f}"
    print_line(Row(f"default fit on {device}", side, target="5 s on an H100", check=check).cells())
    ours, peer = unsupervised.ours(data, str(device)), unsupervised.pyg(data, str(device))
    print_line(Row(f"a million pairs on {device}", ours, "PyG `MetaPath2Vec`", peer, "10x on a GPU").cells())
