"""How many cores and how much memory this process may really use."""

import re
from pathlib import Path

import psutil

from fvpipe.errors import FvpipeError

UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
PROCESS_MEMORY = 150 * 10**6  # Python and the libraries


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt])(i?)b?", text.strip().lower())
    if not match:
        raise FvpipeError(f'"{text}" is not a size. Write it as 4GB or 500MB.')
    unit = 1024 ** list(UNITS).index(match[2]) if match[3] else UNITS[match[2]]
    return int(float(match[1]) * unit)


def format_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def cgroup_limits(
    membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")
) -> list[int]:
    """Memory limits of this process's control groups and their parents, as SLURM sets them."""
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top, name = (mount / "memory", "limit_in_bytes") if controllers else (mount, "max")
        inner = Path(group.lstrip("/"))
        for folder in (inner, *inner.parents):
            file = top / folder / f"memory.{name}"
            if file.exists() and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return limits


def default_memory() -> int:
    """Four fifths of the limit: the rest is for the system and for error in our estimates."""
    return min([psutil.virtual_memory().total, *cgroup_limits()]) * 4 // 5


def default_jobs() -> int:
    import loky

    return loky.cpu_count()  # it respects CPU affinity and cgroup quotas
