"""The 64 x 8 beam table of a moving UMa link at 30 GHz: nrsim beside Sionna, on one thread, in one run.

    pip install ".[bench]" && python benchmarks/beam_table_speed.py

A new link is everything from a position to its first table. A further instant is each of ten more tables, 20 ms apart,
on a link that exists. Each simulator is timed at several batch sizes, and its best counts. Sionna does the least that
gives the same table: one Tx polarisation, and the UE's two panels as 16 ports of one array.
"""

import time

import numpy as np
import torch
from sionna.phy.channel.tr38901 import PanelArray, UMa
from tables import print_table
from threadpoolctl import threadpool_limits

import nrsim
from nrsim.antenna.codebook import gnb_codebook, ue_codebook
from nrsim.channel.layout import Layout
from nrsim.channel.link_rows import ServingRows
from nrsim.channel.links import Antennas
from nrsim.channel.moving_links import MovingLinks
from nrsim.channel.phase_history import PhaseHistory
from nrsim.channel.tr38901.source import Tr38901
from nrsim.streams import Streams

INSTANTS = 10
PERIOD_SLOTS = 160


def one_cell(links):
    changes = {"network.sites": 1, "network.sectors_per_site": 1, "network.ues_per_sector": links}
    return nrsim.Scenario.load("paper-sbp").override(changes)


def nrsim_tables(links):
    scenario = one_cell(links)
    layout = Layout(scenario)
    ues = np.arange(links)
    source = Tr38901(scenario, layout, Streams(0, 0))
    antennas = Antennas(scenario, layout, source.mobility)
    attachments = ServingRows(0 * ues, layout.cell_site, 1)

    def tables(instants):
        # As in a simulation, the table fades between two updates of the geometry, so every link is built twice.
        for fixed in source._fixed.values():  # nothing of a link is known beforehand
            fixed[:] = 0
        site = MovingLinks(scenario, source, antennas, attachments, PhaseHistory(scenario, source))
        return site.gains(ues, PERIOD_SLOTS * (1.0 + np.arange(instants)), range(64))

    return tables


def sionna_tables(links):
    scenario = one_cell(links)
    terminals = Tr38901(scenario, Layout(scenario), Streams(0, 0)).terminals
    gnb = PanelArray(4, 8, "single", "V", "38.901", 30e9)
    ue = PanelArray(1, 4, "dual", "VH", "38.901", 30e9, num_cols=2)
    model = UMa(30e9, "low", ue, gnb, "downlink", spec_version="16.1")
    tx = torch.tensor(gnb_codebook(scenario.gnb).weights[:64].T, dtype=torch.complex64)
    rx = torch.tensor(ue_codebook(scenario.ue).weights, dtype=torch.complex64)
    places = torch.tensor(np.column_stack([terminals.xy_m, terminals.height_m]), dtype=torch.float32)[None]
    velocity = torch.tensor([3 / 3.6, 0, 0]).expand(1, links, 3)

    @torch.no_grad()
    def tables(instants):
        site = torch.tensor([[[0, 0, 25.0]]])
        indoor = torch.zeros(1, links, dtype=torch.bool)
        model.set_topology(places, site, torch.zeros(1, links, 3), torch.zeros(1, 1, 3), velocity, indoor)
        taps, _ = model(instants, 50.0)  # [1, ue, Rx port, 1, Tx port, tap, time]
        ports = taps[0, :, :, 0].permute(4, 0, 3, 1, 2).reshape(instants, links, -1, 4, 4, 32)
        beams = torch.view_as_real((rx @ ports) @ tx)
        return beams.square().sum(dim=(2, -1)).reshape(instants, links, 2, 8, 64).mean(dim=2)

    return tables


def seconds(tables, instants, links):
    assert tuple(tables(instants).shape) == (instants, links, 8, 64)
    runs = []
    while len(runs) < 3 or sum(runs) < 1:
        start = time.perf_counter()
        tables(instants)
        runs.append(time.perf_counter() - start)
    return min(runs) / links


def best(build, batches):
    """The least seconds for a new link and for a further instant, each with its batch size."""
    new = []
    further = []
    for links in batches:
        tables = build(links)
        first = seconds(tables, 1, links)
        new.append((first, links))
        further.append(((seconds(tables, 1 + INSTANTS, links) - first) / INSTANTS, links))
    return min(new), min(further)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        rows = zip(best(sionna_tables, (1, 2, 4, 8, 16, 32, 64)), best(nrsim_tables, (64, 210, 640)), strict=True)
    print_table(
        {
            "Work": work,
            "Sionna, µs (batch)": f"{theirs * 1e6:,.0f} ({their_batch})",
            "nrsim, µs (batch)": f"{ours * 1e6:,.0f} ({our_batch})",
            "Ratio": f"{theirs / ours:.0f}x",
        }
        for work, ((theirs, their_batch), (ours, our_batch)) in zip(("New link", "Further instant"), rows, strict=True)
    )
