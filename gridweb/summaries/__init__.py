"""Finished runs, summed in advance by all that qacct can group by."""
