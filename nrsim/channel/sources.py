"""Where a scenario's channel comes from. Only this file chooses between a trace and a network of paths."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from nrsim.channel.contract import Channel
from nrsim.channel.measured import MeasuredChannel, trace_bytes
from nrsim.channel.network import NetworkChannel
from nrsim.channel.network_memory import network_bytes
from nrsim.channel.routes import MobilityModel
from nrsim.scenario.scenario import Scenario
from nrsim.streams import Streams


class ChannelSource(NamedTuple):
    """How to open a channel, and what is known of it before that.

    Attributes:
        open: makes the channel of one drop, with the user's mobility model and its name, if there is one.
        held_bytes: about how much memory that channel takes.
        sharing_key: equal for scenarios whose runs can share one NetworkChannel, or None if each opens its own.
    """

    open: Callable[[Scenario, Streams, tuple[str, MobilityModel] | None], Channel]
    held_bytes: Callable[[Scenario], float]
    sharing_key: Callable[[Scenario], Hashable | None]


# A network takes its paths from TR 38.901 or from a ray tracer's file, each of which is a PathSource.
_NETWORK = ChannelSource(NetworkChannel, network_bytes, NetworkChannel.depends_on)
# A trace draws no random numbers, and costs too little to be worth sharing.
_TRACE = ChannelSource(lambda scenario, *_: MeasuredChannel(scenario), trace_bytes, lambda _: None)


def channel_source(scenario: Scenario) -> ChannelSource:
    return _TRACE if scenario.trace.file else _NETWORK
