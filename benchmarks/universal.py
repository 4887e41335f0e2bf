"""`universal` on codebooks that it was not trained on, beside the strongest beam of its Set B; and what it costs.

    python benchmarks/universal.py [--drops N] [--workers W] [--only PART ...]

Signalling is ideal. `cost` is the time spent in its predictions, over the rest of one drop of `default`.
"""

from time import process_time

from tables import print_parts

import nrsim
from nrsim.results.summarised import figure

IDEAL = {"signalling.profile": "ideal", "monitoring.enabled": False, "link.enabled": False, "handover.ideal": False}
SHORT = {"warmup_s": 0.04, "duration_s": 0.12}
SIX_ROWS = {"gnb.beam_zeniths_deg": [93, 98, 103, 109, 116, 124]}
CODEBOOKS = (
    ("default", {"gnb.beam_azimuths": 8, "gnb.columns": 4}, [8]),
    ("default", {"gnb.beam_azimuths": 8}, [8]),
    ("default", {}, [16, 8]),
    ("default", SIX_ROWS | {"gnb.rows": 6, "gnb.columns": 12, "gnb.beam_azimuths": 24}, [36]),
    ("large-array", {}, [64, 32]),
    ("large-array", {"gnb.columns": 32, "gnb.beam_azimuths": 64}, [128]),
)


def accuracy(options):
    for preset, changes, sizes in CODEBOOKS:
        scenario = nrsim.Scenario.load(preset).override(IDEAL | SHORT | changes)
        gnb = scenario.gnb
        for beams in sizes:
            name = f"universal(beams={beams})"
            set_b = nrsim.load_predictor(name, scenario=scenario).spec.set_b
            own, strongest = nrsim.compare(scenario, [name, f"strongest({set_b=})"], summary_only=True, **options)
            yield {
                "Array": f"{gnb.rows} x {gnb.columns}",
                "Set A": gnb.set_a,
                "Set B": beams,
                "Top-1": f"{own.summary['top1']:.3f}",
                "Within 1 dB": f"{figure(own, 'within_1db'):.3f}",
                "Strongest of Set B": f"{strongest.summary['within_1db']:.3f}",
                "Mean gap, dB": f"{own.summary['gap_db']:.2f}",
            }


def cost(_):
    model = nrsim.load_predictor("universal")
    spent_s = []

    class Timed:
        spec = model.spec

        def predict(self, seen):
            start_s = process_time()
            prediction = model.predict(seen)
            spent_s.append(process_time() - start_s)
            return prediction

    nrsim.run(nrsim.Scenario().override({"duration_s": 0.1}), "exhaustive")  # loads the compiled code
    for period_ms in (20, 80):
        spent_s.clear()
        start_s = process_time()
        nrsim.run(nrsim.Scenario().override({"measurement.period_ms": period_ms}), Timed)
        rest_s = process_time() - start_s - sum(spent_s)
        yield {"Period, ms": period_ms, "Calls": len(spent_s), "Added": f"{sum(spent_s) / rest_s:.0%}"}


if __name__ == "__main__":
    print_parts(__doc__, accuracy, cost, drops=10)
