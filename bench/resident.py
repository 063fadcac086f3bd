"""What Linux says of this process's memory."""

from pathlib import Path


def kibibytes(field: str) -> int:
    """A field of /proc/self/status, such as VmRSS."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def mappings() -> int:
    return Path("/proc/self/maps").read_text().count("\n")
