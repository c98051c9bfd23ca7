"""From a waiting job to a running one: the cycle, delivery, reports and timers."""
