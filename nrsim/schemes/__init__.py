"""What each UE measures, and which beam it then uses."""
