"""A plan's meter, as the mock reports it."""

import time


class Meter:
    """The 5-hour window that the mock's headers report. At the reset, a fresh one begins."""

    def __init__(self, rig, percent, resets_in=3600):
        self.percent, self.resets_at = percent, int(time.time()) + resets_in
        rig.subscribe()
        rig.mock.plan_headers = self.headers

    def headers(self, _):
        if time.time() >= self.resets_at:
            self.percent, self.resets_at = 1, self.resets_at + 5 * 3600
        values = {"status": "allowed", "representative-claim": "five_hour", "reset": self.resets_at}
        values |= {"5h-status": "allowed", "5h-utilization": self.percent / 100, "5h-reset": self.resets_at}
        return {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in values.items()}
