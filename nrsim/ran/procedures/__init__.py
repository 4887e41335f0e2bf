"""One file for each procedure: its messages, its state, and what it does at a gNB and at a UE."""
