"""What watches a run for races, layout faults and reads of nothing. The operations tell `watch.Watch` what they do."""
