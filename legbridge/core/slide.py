"""Notice a slide in which all the feet move together, so that the legs cannot feel it."""

from __future__ import annotations

_SETTLING = 2.0  # s, in which the filter finds the accelerometer's bias
_LEAST_ACCELERATION = 0.45  # m/s^2; the filter's bias wanders by less than this while it is sure of its velocity
_RESPONSE = 0.2  # s, over which an error of velocity can pass for one of bias
_BIAS_MEMORY, _SLIDE_MEMORY = 8.0, 1.5  # s


class SlideMonitor:
    """The filter books an acceleration that the feet deny as accelerometer bias. A true bias changes only slowly, so
    a quick change in it is motion that the filter has missed, or an IMU fault: either way a reason for doubt.
    """

    def __init__(self) -> None:
        self._age, self._usual, self._missed = 0.0, 0j, 0j

    def update(self, dt: float, bias: complex, std: float) -> float:
        """The speed that may have been missed, m/s, from the filter's planar `bias` and velocity `std`."""
        self._age += dt
        change = bias - self._usual
        self._usual += change * (1 if self._age < _SETTLING else dt / _BIAS_MEMORY)
        if self._age >= _SETTLING and abs(change) > _LEAST_ACCELERATION + 2 * std / _RESPONSE:
            self._missed += change * dt
        else:
            self._missed *= 1 - dt / _SLIDE_MEMORY
        return abs(self._missed)
