"""Monitoring KPIs, and the controller that acts on them."""
