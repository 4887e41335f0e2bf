"""Ideal cell selection: each UE is kept on its strongest cell, with no measurement, message or interruption."""

from collections.abc import Callable
from itertools import count

import numpy as np
import simpy

from nrsim.antenna.codebook import central_beams
from nrsim.ran.clock import Phase, Process, Tick
from nrsim.scenario.scenario import Scenario
from nrsim.simulation.links import Links
from nrsim.simulation.world import World


def select_cells(
    env: simpy.Environment, scenario: Scenario, world: World, links: Links, move: Callable[[int, int, int], None]
) -> Process:
    """It follows the channel alone, so every scheme has the same cells at the same times.

    `move(ue, cell, beam)` tells the entities. A UE starts as after random access, in the middle of its best SSB beam.
    """
    gnb = scenario.gnb
    middle_beams = np.array(central_beams(gnb))
    for slot in count(scenario.neighbour_slots, scenario.neighbour_slots):
        yield Tick(env, slot, Phase.SELECT_CELL)
        cells = world.channel.strongest_cells(slot)
        ues = np.flatnonzero(cells != world.channel.serving_cell)
        if len(ues):
            links.set_serving_cells(ues, cells[ues])
            best_ssb = links.received_mw(ues, range(gnb.set_a, gnb.resources)).max(axis=1).argmax(axis=1)
            for ue, beam in zip(ues.tolist(), middle_beams[best_ssb].tolist(), strict=True):
                move(ue, int(cells[ue]), beam)
