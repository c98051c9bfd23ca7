"""Finished runs, summed in advance: by day, and by all that qacct can group by."""
