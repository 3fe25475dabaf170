"""`nodulecad benchmark`: methods trained and scored alike."""

from pathlib import Path

from nodulecad.cli.terminal import print_table, print_warnings, progress_bar
from nodulecad.cli.train import Count, HoldOut, Seed
from nodulecad.errors import InputError
from nodulecad.settings import Device, MethodSize


def benchmark(
    pack: Path,
    /,
    *methods: str,
    out: Path,
    size: MethodSize = "reduced",
    steps: Count = None,
    batch: Count = None,
    seed: Seed = 0,
    hold_out: HoldOut = (),
    device: Device = "auto",
) -> None:
    """Train and score methods under one budget, and write a table and plots. Run it again to resume.

    Parameters
    ----------
    pack
        The folder from `nodulecad prepare`.
    methods
        Names from `nodulecad methods`, or module:Class. With none, all of them.
    out
        The folder for the results, and for a folder of weights for each method.
    size
        The papers' own sizes need a GPU, and a pack of whole scans.
    steps
        Steps for each net.
    batch
        Patches a step.
    seed
        The same seed, pack and machine give the same weights.
    hold_out
        Splits or patients to score on, besides the split `validation`.
    device
        Where to train and score. Seconds a scan are always the CPU's.
    """
    from nodulecad.methods.benchmark import Benchmark
    from nodulecad.methods.catalogue import catalogue, method_named
    from nodulecad.methods.results import HEADINGS, ranked
    from nodulecad.methods.run import budget_for
    from nodulecad.nets.runtime import choose_device
    from nodulecad.training.pack import split_pack

    kinds = [method_named(name) for name in methods or catalogue()]
    training, held = split_pack(pack, ("validation", *hold_out))
    runs = Benchmark(training, held, out, budget_for(size, steps, batch, seed), size, choose_device(device))
    with progress_bar() as progress:
        rows, failures = runs.run(kinds, progress)
    for scale, group in ranked(rows).items():
        print(f"\nEstimated {scale}")
        print_table(HEADINGS, [row.shown() for row in group])
    print_warnings(failures)
    if failures:
        raise InputError(
            f"{len(failures)} of {len(rows) + len(failures)} methods have no row. Any others are in {out}."
        )
    print(f"\nWrote {out / 'results.md'}, results.csv and the plots.")
