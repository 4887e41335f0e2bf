"""Many drops: grouping them, running them on workers, and resuming."""
