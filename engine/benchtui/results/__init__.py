"""What was measured: sessions, statistics, comparisons and warnings."""
