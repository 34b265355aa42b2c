"""Times launch files on the first NVIDIA GPU and checks their results, for `cohesim measurements`.

    python3 measure_kernels.py < kernels.txt > times.csv

It runs the PTX that cohesim runs, and needs CuPy and xxhash. Each line of its input is a built-in
kernel or a launch file, with settings. A line such as `[whole kernels]` names a group of rows.
"""

import csv
import re
import statistics
import sys
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from expression import Value, evaluate, is_whole

Table = dict[str, Any]

BUILT_IN = Path(__file__).resolve().parents[2] / "ptx" / "kernels"
GPU = cupy.cuda.runtime.getDeviceProperties(0)
SAMPLES = 9
# The GPU waits this long for each launch that Python has to queue, so that it never waits later.
QUEUEING_CYCLES = 400_000

HELPERS = cupy.RawModule(
    code="""
extern "C" __global__ void pause(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}
// Reading leaves the L2 full of clean lines that no kernel uses.
extern "C" __global__ void displace(unsigned* words, long long count) {
  unsigned sum = 0;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    sum += __ldcg(words + i);
  if (sum != 0) words[0] = sum;
}"""
)


def element_type(name: str) -> np.dtype:
    if not re.fullmatch(r"[usbf](8|16|32|64)", name):
        raise ValueError(f"NumPy has no type for {name}")
    return np.dtype({"s": "i", "b": "u"}.get(name[0], name[0]) + str(int(name[1:]) // 8))


@cache
def load(ptx: Path) -> cupy.RawModule:
    return cupy.RawModule(path=str(ptx), enable_cooperative_groups="%envreg" in ptx.read_text())


@dataclass
class Array:
    """A buffer or a variable, with what it holds before the launches and must hold after."""

    name: str
    memory: cupy.ndarray
    initial: cupy.ndarray
    expected: np.ndarray | None
    tolerance: float

    def check(self) -> None:
        if self.expected is None:
            return
        found = self.memory.get()
        is_right = (found == self.expected) | (np.isnan(found) & np.isnan(self.expected))
        if self.tolerance > 0:
            wanted = self.expected.astype(float)
            is_right |= abs(found - wanted) <= self.tolerance * np.maximum(1, abs(wanted))
        if not is_right.all():
            at = is_right.argmin()
            raise ValueError(f"{self.name}[{at}] is {found[at]}, and not {self.expected[at]}")


class LaunchFile:
    """A launch file with its settings, whose memory has been allocated."""

    def __init__(self, name: str, *settings: str) -> None:
        built_in = (it for it in BUILT_IN.rglob("*.toml") if it.stem == name)
        path = next(built_in, Path(name))
        self.folder, self.file = path.parent, tomllib.loads(path.read_text("utf-8-sig"))
        self.ptx = self.folder / self.file["ptx"]
        self.names: dict[str, Value] = {"gpus": 1, "gpu": 0, "line": 128, "page": 4096}
        self.names["cus"] = GPU["multiProcessorCount"]
        self.set_parameters(dict(it.split("=") for it in settings))
        for key, formula in self.file.get("values", {}).items():
            self.names[key] = evaluate(formula, self.names)
        self.arrays = [self.buffer(*it) for it in self.file.get("buffers", {}).items()]
        self.names |= {it.name: it.memory.data.ptr for it in self.arrays}
        self.arrays += [self.variable(*it) for it in self.file.get("variables", {}).items()]

    def set_parameters(self, settings: dict[str, str]) -> None:
        for key, entry in self.file.get("parameters", {}).items():
            table = entry if isinstance(entry, dict) else {"default": entry}
            if choices := table.get("choices"):
                self.names[key] = choices.index(settings.pop(key, choices[0]))
            else:
                value = evaluate(settings.pop(key, table["default"]), {})
                self.names[key] = (
                    value if is_whole(evaluate(table["default"], {})) else float(value)
                )
        if settings:
            raise ValueError(f"unknown key `{next(iter(settings))}`")

    def count(self, formula: str | int) -> int:
        return int(evaluate(formula, self.names))

    def stored(self, data: object) -> np.ndarray | None:
        is_path = isinstance(data, str) and data.lower().endswith(".npy")
        return np.load(self.folder / str(data)).ravel() if is_path else None

    def elements(self, data: str | float, like: cupy.ndarray) -> np.ndarray:
        stored = self.stored(data)
        names = self.names | {"i": np.arange(like.size)}
        values = evaluate(data, names) if stored is None else stored
        return np.broadcast_to(values, like.shape).astype(like.dtype)

    def layout(self, keys: Table) -> tuple[np.dtype, int]:
        """The type of an array, and the elements of its `.npy` file or 0."""
        files = (self.stored(keys.get(key)) for key in ("init", "expect"))
        file = next((it for it in files if it is not None), np.zeros(0, np.uint32))
        return element_type(keys["type"]) if "type" in keys else file.dtype, file.size

    def array(self, name: str, keys: Table, memory: cupy.ndarray) -> Array:
        initial = self.elements(keys["init"], memory) if "init" in keys else memory
        expected = self.elements(keys["expect"], memory) if "expect" in keys else None
        return Array(name, memory, cupy.array(initial), expected, keys.get("tolerance", 0))

    def buffer(self, name: str, keys: Table) -> Array:
        if keys.get("place") == "host":
            raise ValueError(f"`{name}` is in the host's memory, which this program does not use")
        dtype, count = self.layout(keys)
        if "size" in keys:
            count = -(-self.count(keys["size"]) // dtype.itemsize)
        return self.array(name, keys, cupy.zeros(self.count(keys.get("count", count)), dtype))

    def variable(self, name: str, keys: Table) -> Array:
        pattern = rf"\.[usbf](\d+)\s+{re.escape(name)}\s*(?:\[(\d+)\])?\s*[=;]"
        if not (declared := re.search(pattern, self.ptx.read_text())):
            raise ValueError(f"the PTX has no variable `{name}`")
        dtype = self.layout(keys)[0]
        count = int(declared[1]) // 8 * int(declared[2] or 1) // dtype.itemsize
        return self.array(name, keys, cupy.ndarray(count, dtype, load(self.ptx).get_global(name)))

    def argument(self, declared: str, given: Table | list[Table] | str | float) -> np.ndarray:
        if isinstance(given, dict | list):
            tables = given if isinstance(given, list) else [given]
            fields = [field for table in tables for field in table.items()]
            dtype = np.dtype([("", element_type(name)) for name, _ in fields], align=True)
            return np.array([tuple(evaluate(it, self.names) for _, it in fields)], dtype)
        value = evaluate(given, self.names)
        name = declared if is_whole(value) else declared.replace("b", "f")
        return np.asarray(value).astype(element_type(name))[()]

    def launch(self, keys: Table) -> Callable[[], None]:
        entries = dict(re.findall(r"\.entry\s+(\S+?)\s*\(([^)]*)\)", self.ptx.read_text()))
        name = keys["kernel"]
        symbols = (
            [name] if name in entries else [it for it in entries if f"{len(name)}{name}" in it]
        )
        if len(symbols) != 1:
            raise ValueError(f"{len(symbols)} kernels have the name `{name}`")
        types = re.findall(r"\.([usbf]\d+)\s", entries[symbols[0]])
        arguments = [self.argument(*it) for it in zip(types, keys.get("args", []), strict=True)]
        kernel, shared = load(self.ptx).get_function(symbols[0]), self.count(keys.get("shared", 0))
        if shared > kernel.max_dynamic_shared_size_bytes:
            kernel.max_dynamic_shared_size_bytes = shared
        grid, block = (
            tuple(map(self.count, axes if isinstance(axes, list) else [axes]))
            for axes in (keys["grid"], keys["block"])
        )
        return partial(kernel, grid, block, tuple(arguments), shared_mem=shared)

    def launches(self) -> Iterator[Callable[[], None]]:
        for lap in range(self.count(self.file.get("repeat", 1))):
            self.names["round"] = lap
            for keys in self.file["launch"]:
                if keys.get("with_previous"):
                    raise ValueError("launches that run together need several GPUs")
                for iteration in range(self.count(keys.get("repeat", 1))):
                    self.names["iteration"] = iteration
                    yield self.launch(keys)


def time_from_cold_l2(launches: list[Callable[[], None]]) -> float:
    """The microseconds between events on each side of the launches, which include their cost."""
    other = cupy.zeros(2 * GPU["l2CacheSize"], np.uint32)
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    HELPERS.get_function("pause")((1,), (1,), (np.int64(QUEUEING_CYCLES * (len(launches) + 2)),))
    blocks = 8 * GPU["multiProcessorCount"]
    HELPERS.get_function("displace")((blocks,), (256,), (other, np.int64(other.size)))
    start.record()
    for launch in launches:
        launch()
    stop.record()
    stop.synchronize()
    return 1e3 * cupy.cuda.get_elapsed_time(start, stop)


def measure(run: str) -> float:
    file = LaunchFile(*run.split())
    launches, times = list(file.launches()), []
    for _ in range(SAMPLES):
        for array in file.arrays:
            array.memory.data.copy_from_device(array.initial.data, array.memory.nbytes)
        times.append(time_from_cold_l2(launches))
        for array in file.arrays:
            array.check()
    return statistics.median(times)


def main() -> int:
    out, group = csv.writer(sys.stdout, lineterminator="\n"), "whole kernels"
    out.writerow(["peer", "group", "run", "us", "cycles", "steps", "less"])
    status = 0
    for number, line in enumerate(sys.stdin, 1):
        run = line.partition("#")[0].strip()
        try:
            if run.startswith("["):
                group = run.strip("[]")
            elif run:
                out.writerow([GPU["name"].decode(), group, run, f"{measure(run):.2f}", "", "", ""])
        except (OSError, KeyError, ValueError) as error:
            print(f"measure_kernels: line {number}: {error}", file=sys.stderr)
            status = 2
    return status


if __name__ == "__main__":
    sys.exit(main())
