"""Result tables, their summary, and their storage."""
