"""The stochastic channel, against the standard's own numbers."""

import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import nrsim
from nrsim.channel.blockers import PlacedBlocker
from nrsim.channel.fields import NormalField
from nrsim.channel.layout import Layout
from nrsim.channel.spreads import angle_spread_deg, spreads
from nrsim.channel.terminals import drop_ues
from nrsim.channel.tr38901.blockage import knife_edge_loss_db
from nrsim.channel.tr38901.environments import ENVIRONMENTS, Geometry
from nrsim.channel.tr38901.losses import penetration_loss_db
from nrsim.channel.tr38901.parameters import LSPS, parameters
from nrsim.channel.tr38901.source import Tr38901
from nrsim.streams import Streams


def source_of(changes, drop=0):
    scenario = nrsim.Scenario().override(changes)
    return Tr38901(scenario, Layout(scenario), Streams(0, drop))


def many_links(changes):
    """3,000 links of 200 m that are all but independent: 50 sites on one spot, and UEs all round it."""
    ring = [[200 * np.cos(angle), 200 * np.sin(angle)] for angle in np.linspace(0, 6, 12)]
    places = {"network.site_positions_m": [[0, 0]] * 50, "ue.positions_m": ring}
    sites, ues = np.divmod(np.arange(600), 12)
    return [(source_of(places | changes, drop), ues, sites) for drop in range(5)]


def link(model, d2d_m, ue_height_m, **changes):
    scenario = nrsim.Scenario().override({"channel.model": model} | changes)
    zero = np.zeros(1)
    return ENVIRONMENTS[model](scenario), Geometry(
        zero, np.array([[d2d_m, 0]]), zero + ue_height_m, zero, zero, scenario.gnb.height_m
    )


@pytest.mark.parametrize(
    ("model", "d2d_m", "height_m", "carrier_ghz", "los_db", "nlos_db", "probability"),
    [
        ("UMa", 200, 1.5, 30, 108.23, 133.12, 0.1280),
        ("UMa", 1000, 1.5, 3.5, 109.41, 141.67, 0.0180),  # beyond the breakpoint, 560 m
        ("UMa", 200, 22.5, 30, 108.17, 120.41, 0.4406),
        ("UMi", 100, 1.5, 30, 103.98, 124.52, 0.2310),
        ("UMi", 500, 1.5, 3.5, 107.11, 129.27, 0.0360),  # beyond 210 m
        ("InH", 20, 1, 30, 84.49, 103.99, 0.8091),
        ("InH", 60, 1, 30, 92.71, 122.19, 0.5127),
    ],
)
def test_path_loss_and_los_probability_by_hand(model, d2d_m, height_m, carrier_ghz, los_db, nlos_db, probability):
    environment, links = link(model, d2d_m, height_m, **{"carrier.frequency_ghz": carrier_ghz})
    assert np.ravel(environment.path_loss_db(links, np.zeros(1))) == pytest.approx([los_db, nlos_db], abs=0.011)
    assert environment.los_probability(links) == pytest.approx(probability, abs=1e-4)


@pytest.mark.parametrize("version", ["16.1", "19.2"])
def test_the_tables_equal_sionnas_copy(version):
    if find_spec("sionna") is None:
        pytest.skip("this needs the `bench` extra")
    folder = Path(find_spec("sionna").origin).parent / "phy/channel/tr38901/models" / f"v{version.replace('.', '_')}"
    for model, state in [(m, s) for m in ("UMa", "UMi", "InH") for s in ("LoS", "NLoS", "O2I")][:-1]:
        theirs, log_f = json.loads((folder / f"{model}_{state}.json").read_text()), np.log10(30 + (model != "UMa"))
        ours = parameters(version, model, state.lower(), log_f)
        for name in ("DS", "ASD", "ASA", "ZSA"):
            for kind, values in (("mu", ours.mean), ("sigma", ours.std)):
                expected = theirs[f"{kind}{name}a"] * log_f + theirs[f"{kind}{name}c"]
                assert values[LSPS.index(name.lower())] == pytest.approx(expected)
        for key, value in theirs.items():
            if key.startswith("corrDist"):
                assert ours.distance_m[LSPS.index(key[8:].lower())] == value
            elif key.startswith("corr"):
                assert ours.correlation[tuple(map(LSPS.index, key[4:].lower().split("vs")))] == value
        keys = ("sigmaSF", "muK", "sigmaK", "numClusters", "rTau", "zeta", "muXPR", "sigmaXPR", "cASD", "cASA", "cZSA")
        assert [theirs[key] for key in keys] == [
            ours.std[0], ours.mean[1], ours.std[1], ours.clusters, ours.delay_scaling, ours.cluster_shadowing_db,
            ours.xpr_mean_db, ours.xpr_std_db, ours.cluster_asd_deg, ours.cluster_asa_deg, ours.cluster_zsa_deg,
        ]  # fmt: skip


def test_a_field_is_normal_with_an_exponential_autocorrelation():
    field = NormalField([np.random.default_rng(0)], np.full(20_000, 40.0))
    values = field.at(np.array([[300, -70], [310, -70], [300, -30], [400, 30]]))
    assert values.std(axis=1) == pytest.approx(1, abs=0.02)
    assert np.mean(values > 1.645) == pytest.approx(0.05, abs=0.004)
    assert np.corrcoef(values)[0, 1:] == pytest.approx(np.exp(-np.array([10, 40, 141.4]) / 40), abs=0.02)


def test_large_scale_parameters_follow_table_7_5_6():
    shares = [next(s.large_scale(u, s.geometry(u, sites, 0))) for s, u, sites in many_links({"channel.los": "always"})]
    sf, k, ds, angles = (np.concatenate([getattr(share.lsps, name) for share in shares])
                         for name in ("shadowing_db", "k_db", "delay_spread_s", "angle_spread_deg"))  # fmt: skip
    assert (sf.std(), k.mean(), k.std()) == pytest.approx((4, 9, 3.5), abs=0.2)
    assert (np.log10(ds).mean(), np.log10(ds).std()) == pytest.approx((-7.097, 0.66), abs=0.04)
    assert np.median(np.log10(angles), axis=0) == pytest.approx([1.225, 0.33, 1.81, 0.95], abs=0.03)
    assert np.corrcoef([sf, np.log10(ds), np.log10(angles[:, 3])])[0, 1:] == pytest.approx([-0.4, -0.8], abs=0.05)


@pytest.mark.parametrize(
    ("changes", "soft"), [({}, True), ({"channel.soft_los": True}, True), ({"channel.los_transition_m": 0}, False)]
)
def test_the_share_of_links_in_los_is_the_los_probability(changes, soft):
    sight = np.concatenate([s.sight(s.geometry(u, sites, 0)) for s, u, sites in many_links(changes)])
    assert np.mean(sight > 0.5) == pytest.approx(0.128, abs=0.02)
    assert np.any((sight > 0.1) & (sight < 0.9)) == soft


def test_procedure_bs_own_steps_give_the_powers_of_eq_7_6_17():
    source, ues, sites = many_links({"channel.los": "never", "channel.cluster_steps": "7.6.3.2"})[0]
    links, model = source.geometry(ues, sites, 0), source._clusters["nlos"]
    lsps = model.large_scale(links, np.zeros(600))
    clusters = model.clusters(links, np.zeros(600), lsps, model.signs(links))
    offset_deg = ENVIRONMENTS["UMa"](nrsim.Scenario()).nlos_zod_offset_deg(links)
    direct_deg = np.stack([links.aod_deg, links.zod_deg + offset_deg, links.aod_deg + 180, 180 - links.zod_deg], axis=1)
    apart_deg = np.abs(clusters.angles_deg - direct_deg[..., None])
    assert apart_deg[:, 2].max() == pytest.approx(2 * 10 ** (2.08 - 0.27 * np.log10(30) + 0.11), rel=0.01)
    decay = clusters.delay_s / lsps.delay_spread_s[:, None] + 2**0.5 * (
        apart_deg / lsps.angle_spread_deg[..., None]
    ).sum(1)
    shadowing_db = 10 * np.log10(clusters.power) + 10 * decay / np.log(10)
    assert np.sqrt(shadowing_db.var(axis=1, ddof=1).mean()) == pytest.approx(3, abs=0.1)


def test_rays_carry_the_links_gain_and_about_its_spreads():
    source, ues, sites = many_links({"channel.los": "never"})[0]
    paths, share = source.paths(ues, sites, 0), next(source.large_scale(ues, source.geometry(ues, sites, 0)))
    power = np.abs(paths.amplitude.astype(complex)) ** 2
    assert power[..., 0, 0].sum(axis=1) / share.gain == pytest.approx(0.99, abs=0.025)  # less the clusters removed
    live = paths.identity > 0
    xpr_db = 10 * np.log10(power[live][:, 0, 0] / power[live][:, 0, 1])
    assert (xpr_db.mean(), xpr_db.std()) == pytest.approx((7, 3), abs=0.1)
    drawn = np.column_stack([share.lsps.delay_spread_s * 1e9, share.lsps.angle_spread_deg[:, [0, 2]]])
    measured = np.column_stack([spreads(paths)[name] for name in ("delay_spread_ns", "asd_deg", "asa_deg")])
    assert np.median(measured / drawn, axis=0) == pytest.approx(1, abs=0.12)


def test_a_cluster_has_20_rays_and_the_two_strongest_have_sub_clusters():
    source, ues, sites = many_links({"channel.los": "never"})[0]
    paths = source.paths(ues[:1], sites[:1], 0)
    aoa_deg, delay_s, size = (
        a[paths.identity > 0].reshape(-1, 20) for a in (paths.aoa_deg, paths.delay_s, abs(paths.amplitude[..., 0, 0]))
    )
    offsets = np.array([0.0447, 0.1413, 0.2492, 0.3715, 0.5129, 0.6797, 0.8844, 1.1481, 1.5195, 2.1551])
    for rank, cluster in enumerate(np.argsort(-size[:, 0])):
        angles = np.unwrap(aoa_deg[cluster], period=360)
        apart = np.abs(angles - angles.mean()) / 15
        assert np.sort(apart) == pytest.approx(np.repeat(offsets, 2), abs=1e-4)
        steps = np.array([0, 0, 0, 0, 1, 1, 2, 2, 1, 0])[np.abs(apart[:, None] - offsets).argmin(axis=1)] * (rank < 2)
        assert (delay_s[cluster] - delay_s[cluster].min()) * 1e9 == pytest.approx(steps * 1.28 * 1.5276, abs=1e-3)


def test_the_los_ray_points_at_the_ue_and_has_k_times_the_rest():
    source = source_of({"channel.los": "always", "network.sites": 1, "ue.positions_m": [[0, 100]]})
    one = np.zeros(1, int)
    paths, share = source.paths(one, one, 0), next(source.large_scale(one, source.geometry(one, one, 0)))
    assert [angle[0, 0] for angle in paths[:4]] == pytest.approx([90, 103.22, -90, 76.78], abs=0.01)
    power = np.abs(paths.amplitude[0, :, 0, 0]) ** 2
    assert 10 * np.log10(power[0] / power[1:].sum()) == pytest.approx(share.lsps.k_db[0], abs=0.05)


@pytest.mark.parametrize("consistent", [True, False])
def test_indoor_ues_follow_7_4_3(consistent):
    changes = {"network.sites": 19, "network.ues_per_sector": 60, "network.isd_m": 2000, "ue.indoor_share": 0.8}
    scenario = nrsim.Scenario().override(changes | {"ue.in_car": True, "channel.consistent_buildings": consistent})
    ues = drop_ues(scenario, Layout(scenario), Streams(0, 0))
    loss_db = penetration_loss_db(scenario, ues) - 0.5 * ues.depth_m
    assert ues.indoor.mean() == pytest.approx(0.8, abs=0.03)
    assert ues.depth_m[ues.indoor].mean() == pytest.approx(25 / 3, abs=0.35)
    assert (set(ues.height_m[ues.indoor]), set(ues.height_m[~ues.indoor])) == (set(np.arange(1.5, 23, 3)), {1.5})
    for rows, expected in (
        (ues.indoor & ~ues.high_loss, (18.23, 4.4)),
        (ues.indoor & ues.high_loss, (38.55, 6.5)),
        (~ues.indoor, (9, 5)),
    ):
        assert (loss_db[rows].mean(), loss_db[rows].std()) == pytest.approx(expected, abs=0.5)


def first_path_db(changes, time_s=0, blocker=None):
    place = {"channel.los": "always", "network.sites": 1, "ue.positions_m": [[1000, 0]], "ue.speed_kmph": 0}
    source, one = source_of(place | changes), np.zeros(1, int)
    source.placed_blockers += [blocker] if blocker else []
    return 20 * np.log10(abs(source.paths(one, one, time_s).amplitude[0, 0, 0, 0]))


@pytest.mark.parametrize(("carrier_ghz", "loss_db"), [(30, 0), (60, 15), (62.5, 12.4), (70, 0)])
def test_oxygen_takes_its_loss_per_kilometre(carrier_ghz, loss_db):
    clear, absorbed = (
        first_path_db({"carrier.frequency_ghz": carrier_ghz, "channel.oxygen_absorption": on}) for on in (False, True)
    )
    assert clear - absorbed == pytest.approx(loss_db, abs=0.01)


def test_self_blocking_turns_with_the_phone():
    # The site lies at 180°. At 10 rpm the body, 200° to 320° from the bearing, covers it from 3.67 s to 5.67 s.
    held = {"channel.self_blocking": "portrait", "ue.bearing_deg": 0, "ue.rotation_rpm": 10}
    losses = [first_path_db({}) - first_path_db(held, time_s) for time_s in (0, 3.6, 3.7, 5.6, 5.7)]
    assert losses == pytest.approx([0, 0, 30, 30, 0], abs=1e-3)


def test_a_placed_blocker_takes_only_what_comes_through_it():
    losses = [
        first_path_db({}) - first_path_db({}, blocker=PlacedBlocker(0, azimuth, 40, 17)) for azimuth in (-165, 150)
    ]
    assert losses == pytest.approx([17, 0], abs=1e-3)


def test_knife_edge_loss_by_hand():
    off_deg, span_deg = np.array([[0, 5, 8, 11], [0, 0, 0, 0]]), np.array([[10], [5]])
    # 1000 wavelengths away, edges 2.5°, 3°, 5°, 10° and 13° off give F = 0.3878, 0.4053, 0.4421, 0.4709 and 0.4777.
    shadow = 2 * 0.3878 * np.array([2 * 0.4421, 0.4709, 0.4777 - 0.4053, 0])
    assert knife_edge_loss_db(off_deg, span_deg, 1000) == pytest.approx(-20 * np.log10(1 - shadow), abs=0.01)


def test_blockers_decorrelate_in_space_and_time_by_eq_7_6_28():
    changes = {
        "channel.blockers": 64,
        "channel.blocker_speed_kmph": 3.6,
        "ue.speed_kmph": 0,
        "ue.positions_m": [[100, 0], [105, 0]],
    }
    sources = [source_of(changes | {"network.sites": 1}, drop) for drop in range(40)]
    now, later = (np.radians([s.blockage.centres_deg(np.arange(2), time_s) for s in sources]) for time_s in (0, 10))
    correlations = [np.cos(now[:, 0] - other).mean() for other in (now[:, 1], later[:, 0], later[:, 1])]
    assert correlations == pytest.approx(np.exp([-0.5, -1, -1.5]), abs=0.04)


def test_the_angle_spread_is_circular():
    assert angle_spread_deg(np.array([[170, -170.0], [0, 20]]), np.full((2, 2), 0.5)) == pytest.approx([10, 10])
