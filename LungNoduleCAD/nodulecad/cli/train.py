"""`nodulecad train`: one model from a pack."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from nodulecad.cli.terminal import Switch, progress_bar
from nodulecad.errors import InputError
from nodulecad.settings import Device, MethodSize

Count = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0))]
HoldOut = Annotated[tuple[str, ...], Parameter(consume_multiple=True, negative=())]

_FROM_SCRATCH = {"screen": (12000, 60, 3e-3), "classifier": (12000, 60, 3e-3), "outline": (5000, 16, 3e-3)}
_FINE_TUNING = 2000, 16, 5e-4
_HEADS = "ratings", "calibration"


def train(
    model: str,
    pack: Path,
    /,
    *,
    out: Path,
    fine_tune: Switch = False,
    start: Path | None = None,
    steps: Count = None,
    batch: Count = None,
    rate: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    size: MethodSize = "reduced",
    seed: Seed = 0,
    hold_out: HoldOut = (),
    device: Device = "auto",
) -> None:
    """Train a model, for `detect --models OUT` and the panel. Run the same command again to resume.

    Parameters
    ----------
    model
        One of ours: screen, classifier, calibration, outline or ratings. After screen or classifier, train
        calibration; after outline, ratings. Or a name from `nodulecad methods`, or your own as module:Class.
    pack
        The folder from `nodulecad prepare`.
    out
        The folder for the weights, the checkpoint and the learning curve.
    fine_tune
        Start from the shipped net, with a short and gentle schedule.
    start
        Fine-tune the net in this folder instead.
    steps
        How many steps.
    batch
        Patches a step.
    rate
        The highest learning rate.
    size
        Of a published method: the paper's, or one that trains on a CPU in minutes.
    seed
        The same seed, pack and machine give the same weights.
    hold_out
        Splits or patients not to learn from, besides the split `validation`.
    device
        Where to train.
    """
    from nodulecad.nets.runtime import choose_device
    from nodulecad.nets.weights import SHIPPED
    from nodulecad.training.loop import Schedule
    from nodulecad.training.run import train_head, train_net

    where, held = choose_device(device), ("validation", *hold_out)
    if model not in (*_FROM_SCRATCH, *_HEADS):
        from nodulecad.methods.catalogue import method_named
        from nodulecad.methods.run import budget_for, train_method
        from nodulecad.training.pack import split_pack

        kind, budget = method_named(model), budget_for(size, steps, batch, seed)
        if fine_tune or start or rate:
            raise InputError(f"{model} starts afresh, at its own rates. Leave out --fine-tune, --start and --rate.")
        with progress_bar() as progress:
            card = train_method(kind, *split_pack(pack, held), out, budget, size=size, device=where, progress=progress)
        score = card["score"]
        figure = "{:.3f} (95%: {:.3f} to {:.3f})".format(*score["estimate"])
        print(f"Estimated {score['measure']} {figure}, on {score['sample']}.\nWrote {out / kind.slot}.safetensors.")
        return
    if size != "reduced":
        raise InputError(f"{model} has one size. Leave out --size, which is for the published methods.")
    with progress_bar() as progress:
        if model in _HEADS:
            path = train_head(model, pack, out, device=where, hold_out=held, progress=progress)
        else:
            first = (start or SHIPPED) / f"{model}.safetensors" if start or fine_tune else None
            if (out / f"{model}.safetensors").exists() and not (out / f"{model}.checkpoint").exists():
                raise InputError(f"{out} already holds a {model} net. Choose another --out, or delete that file.")
            usual = _FINE_TUNING if first else _FROM_SCRATCH[model]
            schedule = Schedule(steps or usual[0], batch or usual[1], rate or usual[2], seed)
            path = train_net(model, pack, out, schedule, device=where, start=first, hold_out=held, progress=progress)
    print(f"Wrote {path}.")
