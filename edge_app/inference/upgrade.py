"""Reads the manifest of a format 1 bundle as one of today."""

from typing import Any

import numpy as np

from calibration.scores import recalibrate


def from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Its closer looks become the second reading, and its networks stay as they are.

    Its slide rule compared rates, so that a large slide diluted a lesion. It gives way to counts,
    at the levels from which that rule took a cell as telling. A site's fitted rule goes with it.
    """
    if not (screening := content.get("screening")):
        return content | {"format": 2}
    site, flag = content.get("site"), screening["flag_threshold"]
    scaling = (site["slope"], site["intercept"]) if site else (1.0, 0.0)
    plain, sure_high, high = recalibrate(np.array([0.8, 0.5, 0.25]), *scaling).tolist()
    kept = {key: value for key, value in screening.items() if key != "closer_looks"}
    changes = {
        "high_grade_threshold": high,
        "group_threshold": high,
        "second_reading": screening.get("closer_looks", []),
        "second_reading_limit": 50_000,  # its closer looks cost a tenth of today's
        "slide_rule": {
            "review": [{"count": 1, "score": max(plain, flag)}, {"count": 5, "score": flag}],
            "high_grade": [{"count": 1, "score": sure_high}, {"count": 3, "score": high}],
            "groups": [{"count": 1, "score": high}],
        },
    }
    uncalibrated = site and site | {"reviewed_slides": 0}
    return content | {"format": 2, "screening": kept | changes, "site": uncalibrated}
