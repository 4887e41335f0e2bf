"""Varies the assumptions that may explain where nrsim and the paper differ. Nothing here changes a preset.

    python benchmarks/paper_causes.py [--drops N] [--workers W]

Drops are shorter than the paper's, so each table starts with its own reference. The first needs the `train` extra.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tables import print_table

import nrsim

IN_ONE_CELL = {"handover.ideal": False}  # in drops this short, few UEs leave it
SPATIAL = nrsim.Scenario.load("paper-sbp").override(IN_ONE_CELL | {"warmup_s": 0.16, "duration_s": 0.2})
TEMPORAL = nrsim.Scenario.load("paper-tbp").override(
    IN_ONE_CELL | {"ue.in_car": False, "warmup_s": 0, "duration_s": 0.96}
)
NO_DATA = {"link.enabled": False}
ERROR = {"measurement.error_db": 2}


def show(headings, rows):
    print_table(dict(zip(headings, row, strict=True)) for row in rows)


def label(changes):
    return ", ".join(f"`{key}={value}`" for key, value in changes.items()) or "The reference"


def within(compare, scenario, changes, models):
    results = compare(scenario.override(changes | NO_DATA), models)
    return [f"{100 * each.summary['within_1db']:.1f}" for each in results]


def scarce_data(compare, workers):
    """One sample for each UE, from the paper's 200 drops and from a tenth of them."""
    with TemporaryDirectory() as scratch:
        for drops in (200, 20):
            cells = []
            folder = Path(scratch, str(drops))
            for scenario, name in ((SPATIAL, "sbp2_16_64"), (TEMPORAL, "tbp_32_32")):
                data = nrsim.collect(scenario, folder / name, drops=drops, workers=workers)
                cells += within(compare, scenario, {}, [nrsim.train(data, folder, recipe=name, epochs=8).path])
            yield [f"{drops} drops, a sample for each UE", *cells]


def main(drops, workers):
    compare = partial(nrsim.compare, drops=drops, workers=workers, summary_only=True)
    bundled = within(compare, SPATIAL, {}, ["sbp2_16_64"]) + within(compare, TEMPORAL, {}, ["tbp_32_32"])
    show(
        ["Trained on", "`sbp2_16_64`", "`tbp_32_32`"],
        [["The bundled models' data", *bundled], *scarce_data(compare, workers)],
    )

    models = ["sbp1_16_64", "sbp2_8_64", "sbp2_16_64", "sbp2_32_64"]
    cases = ({}, ERROR, {"measurement.rx_beam": "learnt"}, {"channel.los": "never"})
    show(
        ["Within 1 dB", *(f"`{name}`" for name in models), "`sbp2_16_64` on 4x4"],
        (
            [
                label(each),
                *within(compare, SPATIAL, each, models),
                *within(compare, SPATIAL, each | {"gnb.columns": 4}, models[2:3]),
            ]
            for each in cases
        ),
    )
    models = ["snh_32_32", "tbp_32_32", "tbp_16_32", "tbp_8_32"]
    cases = ({}, {"measurement.filter_samples": 3}, {"measurement.error_db": 4})
    show(
        ["Within 1 dB", *(f"`{name}`" for name in models)],
        ([label(each), *within(compare, TEMPORAL, each, models)] for each in cases),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drops", type=int, default=6)
    parser.add_argument("--workers", type=int, default=2)
    main(**vars(parser.parse_args()))
