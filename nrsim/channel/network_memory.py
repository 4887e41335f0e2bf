"""An estimate of the memory that a network's channel takes, made before it is opened."""

import numpy as np

from nrsim.antenna.codebook import gnb_codebook, ue_codebook
from nrsim.channel.occasions import OCCASIONS_AT_ONCE
from nrsim.channel.other_sites import far_links
from nrsim.scenario.scenario import Scenario


def network_bytes(scenario: Scenario) -> float:
    beams = scenario.gnb.resources
    ue = scenario.ue
    paths = 672 if scenario.channel.soft_los else 416
    if scenario.paths.file:
        file = scenario.paths.file.content
        links_of_paths = (file.step * file.ues + file.ue) * file.sites + file.site
        paths = int(np.unique_counts(links_of_paths).counts.max()) + 32
    paths *= 2 ** (gnb_codebook(scenario.gnb).is_complex + ue_codebook(ue).is_complex)
    links = 2 * (scenario.network.sectors_per_site if scenario.link.enabled else 1) + far_links(scenario)
    held = links * 4 * paths * (beams + ue.rx_beams + 8 * ue.panels + 5) + 150 * paths
    tables = 4 * ue.rx_beams * beams * (2 * scenario.cells + links + 2 * OCCASIONS_AT_ONCE)
    if scenario.measures_neighbours:
        each_neighbour = 4 * paths * (scenario.gnb.ssb_beams + ue.rx_beams + 8 * ue.panels + 5) + 75 * paths
        phases = 12 * paths * scenario.cells / scenario.network.sectors_per_site
        held += 2 * (scenario.handover.neighbours + 1) * each_neighbour + phases
    route = 160 * (scenario.warmup_s + scenario.duration_s) * scenario.handover.enabled
    return scenario.ues * (held + tables + route)
