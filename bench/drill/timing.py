"""Shortened time. Kasir gets it only as settings, and the faults keep within what its guarantees assume."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    lease_seconds: float = 4
    provider_timeout_seconds: float = 3
    mt5_timeout_seconds: float = 2
    mt5_quiet_seconds: float = 6
    # Together these three stay below the quiet period.
    mt5_idle_seconds: float = 2.5
    late_booking_seconds: float = 1.5
    history_lag_seconds: float = 1.5
    patience_seconds: float = 120  # of a person at a form
    settling_seconds: float = 120  # of the judge, while nothing improves

    @property
    def long_freeze_seconds(self) -> float:
        """Return a time in which another worker can take over a claim, wait out the quiet period and send again."""
        return 2 * self.mt5_timeout_seconds + self.mt5_quiet_seconds + self.lease_seconds

    def settings(self) -> dict[str, str]:
        seconds = {
            "CLOCK_SECONDS": 2,
            "RETRY_SECONDS": 1,
            "SWEEP_SECONDS": 5,
            "ORDER_POLL_SECONDS": 10,
            "PROVIDER_REST_SECONDS": 1,
            "LEASE_SECONDS": self.lease_seconds,
            "PROVIDER_TIMEOUT_SECONDS": self.provider_timeout_seconds,
            "MT5_TIMEOUT_SECONDS": self.mt5_timeout_seconds,
            "MT5_QUIET_SECONDS": self.mt5_quiet_seconds,
        }
        return {name: str(value) for name, value in seconds.items()}
