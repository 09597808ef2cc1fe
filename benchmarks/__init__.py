"""Measurements behind the manual's results page. Run them with ``make bench``."""
