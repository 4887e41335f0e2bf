"""Facts of the NR standard: messages and their sizes, MCS and transport blocks."""
