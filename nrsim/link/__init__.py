"""The data plane: scheduler, receiver and link adaptation."""
