"""The UEs' receivers, side by side: L1-RSRP with its filter and error, Rx beams, and what a report carries of it."""
