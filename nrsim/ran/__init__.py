"""The SimPy entities, gNB and UE, and the air interface between them."""
