"""The controls of a recording: a slider for its time, a pause button and a speed."""

from trotline.playback.web.page import Page

_SPEEDS = {"1×": 1.0, "0.5×": 0.5, "0.25×": 0.25, "0.1×": 0.1}


class Timeline:
    """It plays `samples`, which are `dt` seconds apart, over and over."""

    def __init__(self, page: Page, samples: int, dt: float) -> None:
        self._samples, self._dt = samples, dt
        self.time, self._speed, self.is_paused = 0.0, 1.0, False
        self._slider = page.slider("time, s", (0.0, (samples - 1) * dt), 0.0, self._seek, dt)
        self._button = page.button("Pause", self._toggle)
        page.dropdown("Speed", list(_SPEEDS), "1×", self._set_speed)

    @property
    def sample(self) -> int:
        return min(round(self.time / self._dt), self._samples - 1)

    def advance(self, seconds: float) -> int:
        """Returns the sample that is now due."""
        if not self.is_paused:
            self.time = (self.time + self._speed * seconds) % (self._samples * self._dt)
        return self.sample

    def show(self) -> None:
        """Move the slider, unless it is the visitor's to move."""
        if not self.is_paused:
            self._slider.value = round(self.sample * self._dt, 6)

    def _seek(self, time: float) -> None:
        self.time = time
        if not self.is_paused:  # or the slider would run from under the pointer
            self._toggle()

    def _toggle(self) -> None:
        self.is_paused = not self.is_paused
        self._button.label = "Play" if self.is_paused else "Pause"
        self._slider.value = round(self.sample * self._dt, 6)

    def _set_speed(self, label: str) -> None:
        self._speed = _SPEEDS[label]
