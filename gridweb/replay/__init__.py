"""`gridweb simulate`: a history, played through the scheduler in virtual time."""
