"""Mobility of your own: cars on a Manhattan grid of streets.

At each crossing a car goes straight on, or turns left or right, with the chances 1/2, 1/4 and 1/4. Only the routes
follow the streets: the channel is still that of TR 38.901, which knows no blocks of houses.

python scenarios/own_mobility.py
nrsim run default --extend "scenarios/own_mobility.py:Manhattan(speed_kmph=50)"
"""

import numpy as np

import nrsim

STREETS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])  # east, north, west, south
CHANCES = np.array([0.5, 0.25, 1e-9, 0.25])  # straight on, left, back (only out of a dead end), right


class Manhattan:
    def __init__(self, speed_kmph=30, block_m=80):
        self.speed_kmph = speed_kmph
        self.block_m = block_m

    def routes(self, area):
        points_m = [self.drive(start_m, area, area.rng(ue)) for ue, start_m in enumerate(area.start_m)]
        return nrsim.Waypoints(points_m, self.speed_kmph)

    def drive(self, start_m, area, rng):
        """From crossing to crossing, by the streets that keep the least distance from the sites."""
        nearest_m = (np.floor(start_m / self.block_m) + 0.5) * self.block_m
        around_m = [nearest_m, *(nearest_m + self.block_m * STREETS)]
        points_m = [next(point_m for point_m in around_m if area.is_clear(point_m, point_m)[0])]
        street = rng.integers(4)
        for _ in range(2 + int(self.speed_kmph / 3.6 * area.duration_s / self.block_m)):
            ahead_m = points_m[-1] + self.block_m * STREETS
            chances = np.roll(CHANCES, street) * area.is_clear([points_m[-1]] * 4, ahead_m)
            street = rng.choice(4, p=chances / chances.sum())
            points_m.append(ahead_m[street])
        points_m[0] = points_m[0] + rng.random() * (points_m[1] - points_m[0])  # not all start at a crossing
        return points_m


if __name__ == "__main__":
    changes = {"network.sites": 1, "duration_s": 2, "link.enabled": False, "handover.enabled": True}
    scenario = nrsim.Scenario().override(changes)
    print("Speed in km/h; at the end, the share of UEs on a street and their mean way in m; the served gap in dB:")
    for speed_kmph in (10, 90):
        sim = nrsim.Simulation(scenario, "exhaustive", mobility=Manhattan(speed_kmph))
        start_m = sim.positions_m
        summary = sim.run().summary
        on_street = np.isclose(sim.positions_m % 80, 40).any(axis=1).mean()
        way_m = np.abs(sim.positions_m - start_m).sum(axis=1).mean()
        print(f"{speed_kmph} {on_street:.2f} {way_m:5.1f} {summary['served_gap_db']:.2f}")
