"""The faults. Each strikes from outside Kasir, and says whether it really fired."""

from bench.drill.faults import dealer, outside, processes, recoveries

RARE = [recoveries.FAILOVER, recoveries.RESTORE, outside.REFUSED_SIGN_IN]  # each stops all money for a long while
HEAVY = [*processes.FAULTS, *outside.OUTAGES, dealer.GROUP_CHANGE, dealer.MANUAL_DEAL]
LIGHT = outside.LIGHT
