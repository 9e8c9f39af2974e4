"""Finds the GPIO chip of the 40-pin header, whose number depends on the board and the kernel."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

DEVICES = Path("/dev")
_LABEL = "pinctrl-"  # and then rp1 on a Pi 5, or bcm2711 on a Pi 4


@contextmanager
def header_pins() -> Iterator[Any]:
    """gpiozero's pin factory for it, or `None` to let gpiozero choose, which tries only 0 and 4."""
    chip = _header_chip()
    if chip is None:
        yield None
        return
    from gpiozero.pins.lgpio import LGPIOFactory

    with closing(LGPIOFactory(chip=chip)) as factory:
        yield factory


def _header_chip() -> int | None:
    try:
        import lgpio
    except ImportError:  # only Pi OS has it
        return None
    for path in sorted(DEVICES.glob("gpiochip*")):
        number = int(path.name.removeprefix("gpiochip"))
        try:
            handle = lgpio.gpiochip_open(number)
        except lgpio.error:
            continue
        *_rest, label = lgpio.gpio_get_chip_info(handle)
        lgpio.gpiochip_close(handle)
        if label.startswith(_LABEL):
            return number
    return None
