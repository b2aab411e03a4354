"""USB serial adapters that are plugged in and have no port, as happens on JetPack."""

from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr

_CHIPS = {"1a86:7523": "CH340", "1a86:5523": "CH341", "067b:2303": "PL2303", "10c4:ea60": "CP210x", "0403:6001": "FTDI"}
_SEIZED = "was seized by another program, most likely brltty; run `sudo apt-get remove brltty`, and plug it in again"
_NO_DRIVER = "has no driver in this kernel; use an adapter with a CP210x or FTDI chip, or build the driver"


def usb_serial_problems(devices: Path = Path("/sys/bus/usb/devices")) -> list[Problem]:
    problems = []
    for vendor in sorted(devices.glob("*/idVendor")):
        device = vendor.parent
        chip = _CHIPS.get(f"{vendor.read_text().strip()}:{(device / 'idProduct').read_text().strip()}")
        if chip and not any(device.glob("*:*/tty*")):
            seized = any(driver.resolve().name == "usbfs" for driver in device.glob("*:*/driver"))
            problems.append(
                Problem(
                    Code.PORT_DRIVER,
                    tr("the {chip} adapter {seized}", chip=chip, seized=_SEIZED if seized else _NO_DRIVER),
                )
            )
    return problems
