"""What users plug in: finding it by name, its arguments, and copies of it for each drop and worker."""
