"""USB serial adapters that are plugged in and have no port, as happens on JetPack."""

from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import Message, tr

_CHIPS = {"1a86:7523": "CH340", "1a86:5523": "CH341", "067b:2303": "PL2303", "10c4:ea60": "CP210x", "0403:6001": "FTDI"}


def usb_serial_problems(devices: Path = Path("/sys/bus/usb/devices")) -> list[Problem]:
    problems = []
    for vendor_file in sorted(devices.glob("*/idVendor")):
        device = vendor_file.parent
        vendor_id = vendor_file.read_text().strip()
        product_id = (device / "idProduct").read_text().strip()
        chip = _CHIPS.get(f"{vendor_id}:{product_id}")
        if chip and not any(device.glob("*:*/tty*")):
            problems.append(Problem(Code.PORT_DRIVER, _explain_missing_port(device, chip)))
    return problems


def _explain_missing_port(device: Path, chip: str) -> Message:
    if any(driver.resolve().name == "usbfs" for driver in device.glob("*:*/driver")):
        return tr(
            "the {chip} adapter was seized by another program, most likely brltty; "
            "run `sudo apt-get remove brltty`, and plug it in again",
            chip=chip,
        )
    return tr(
        "the {chip} adapter has no driver in this kernel; "
        "use an adapter with a CP210x or FTDI chip, or build the driver",
        chip=chip,
    )
