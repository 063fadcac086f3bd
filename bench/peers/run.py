#!/usr/bin/env python3
"""Runs jacana and its peers on the same workloads, each in a fresh process with cold caches (Linux).

    run.py -w curve_fit -t jax,jacana               one comparison, under 10 s (torch-compile: 25-45 s a mode)
    run.py -w brusselator=48,gmm -t jax:rev,torch   another size; a single mode
    run.py -t ceres,cpp,jacana --threads 1          against hand-written C++
    run.py --json all.json                          everything, about 20 minutes

Setting TORCHINDUCTOR_CACHE_DIR spares torch.compile its half minute, and spoils its first call's time.
JAX_PYTHON, TORCH_PYTHON, TF_PYTHON, CASADI_PYTHON, NUMPY_PYTHON and JACANA_PYTHON name the interpreters
(default: this one, which needs NumPy). TorchJD must be importable by TORCH_PYTHON. The exit status is 1 if
jacana is installed and fails, times out or is wrong.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adapters import TOOLS, Function
from measure import EVERY_WORKLOAD
from workloads import Workload

Record = dict[str, Any]


def launch(name: str, tool: str, mode: str, size: int, options: argparse.Namespace) -> Record:
    command = [
        os.environ.get(TOOLS[tool][1], sys.executable),
        "-B",
        str(Path(__file__).with_name("measure.py")),
        json.dumps([name, tool, mode, options.device, size, options.seconds]),
    ]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        env = dict(
            os.environ,
            TMPDIR=cache,
            XDG_CACHE_HOME=cache,
            TORCHINDUCTOR_CACHE_DIR=os.environ.get("TORCHINDUCTOR_CACHE_DIR", cache),
            JACANA_CACHE_DIR=cache,
            JAX_ENABLE_COMPILATION_CACHE="false",
        )
        if options.device == "cpu":
            env["CUDA_VISIBLE_DEVICES"] = ""
        with subprocess.Popen(
            command,
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as child:
            try:
                out, err = child.communicate(timeout=options.timeout)
            except subprocess.TimeoutExpired:
                return {"status": "timeout"}
            finally:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)  # the child and the compilers that it started
    try:
        return dict(json.loads(out.splitlines()[-1]))
    except (IndexError, ValueError):
        return {"status": "failed", "error": f"exit status {child.returncode}: {err[-500:]}"}


def modes(workload: Workload, tool: str, chosen: str) -> list[str]:
    if tool not in workload.tools:
        return []
    if tool == "jacana":
        return ["auto"]
    available = {"tf-loop": ("rev",), "ceres": ("fwd",), "cpp": ("hand",), "casadi": ("auto",)}.get(
        tool, workload.modes
    )
    return [mode for mode in available if chosen in ("", mode)]


def agree(record: Record, reference: Record, tolerance: float) -> bool:
    got, wanted = record["fingerprint"], reference["fingerprint"]
    return len(got) == len(wanted) and all(
        (g["shape"], g["dtype"]) == (w["shape"], w["dtype"])
        and all(
            abs(x - y) <= tolerance * w["numbers"][0]
            for x, y in zip(g["numbers"], w["numbers"], strict=False)
        )
        for g, w in zip(got, wanted, strict=False)
    )


def check(records: list[Record], tolerance: float) -> None:
    """Voids whatever differs from the peer that most peers agree with. jacana has no vote."""
    done = [r for r in records if r["status"] == "ok"]
    peers = [r for r in done if r["tool"] != "jacana"]
    reference = max(peers, key=lambda p: sum(agree(r, p, tolerance) for r in peers), default=None)
    for r in done:
        r["checked"] = any(other["tool"] != r["tool"] and agree(r, other, tolerance) for other in done)
        if reference and not agree(r, reference, tolerance):
            r["status"] = "wrong"


def fastest(records: Iterable[Record]) -> Record | None:
    return min((r for r in records if r["status"] == "ok"), key=lambda r: r["steady_ms"], default=None)


def compare(records: list[Record]) -> Record:
    """Each ratio is to whichever peer is best at that measure."""
    peers = [r for r in records if r["tool"] != "jacana" and r["status"] == "ok"]
    ours = fastest(r for r in records if r["tool"] == "jacana")
    ratios = (
        {key: ours[key] / min(p[key] for p in peers) for key in ("steady_ms", "first_s")}
        if peers and ours
        else None
    )
    best = fastest(peers)
    return {"best_peer": best["tool"] if best else None, "jacana_over_best_peer": ratios}


def figure(x: float) -> str:
    return f"{x:.0f}" if x >= 100 else f"{x:.3g}"


def cell(result: Record, tool: str) -> str:
    records = [r for r in result["runs"] if r["tool"] == tool]
    best = fastest(records)
    if not best:
        return "/".join(sorted({r["status"] for r in records})) or "-"
    steady = f"**{figure(best['steady_ms'])}**" if tool == result["best_peer"] else figure(best["steady_ms"])
    mode = f" {best['mode']}" if len(records) > 1 else ""
    return f"{steady}{'' if best['checked'] else '?'} / {best['first_s']:.2g} / {best['peak_mb']:.0f}{mode}"


def table(results: list[Record]) -> str:
    tools = [
        t
        for t in TOOLS
        if any(r["tool"] == t and r["status"] != "missing" for x in results for r in x["runs"])
    ]
    rows = [["workload", *tools]] + [
        [f"{x['workload']}={x['size']}", *(cell(x, t) for t in tools)] for x in results
    ]
    if "jacana" in tools:
        ratios = [x["jacana_over_best_peer"] for x in results]
        column = ["jacana / best peer (steady, first)"] + [
            f"{r['steady_ms']:.3g}, {r['first_s']:.3g}" if r else "-" for r in ratios
        ]
        rows = [[*row, text] for row, text in zip(rows, column, strict=False)]
    rows.insert(1, ["---"] * len(rows[0]))
    legend = (
        "Steady ms / first call s / peak MB, and the fastest mode. Bold: the best peer. "
        "?: no other tool confirmed the result."
    )
    return "\n".join([legend, ""] + ["| " + " | ".join(row) + " |" for row in rows])


def selection(known: dict[str, Any], separator: str) -> Function:
    def parse(text: str) -> list[tuple[str, str]]:
        pairs = [item.partition(separator)[::2] for item in text.split(",")]
        for name, _ in pairs:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return pairs

    return parse


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "-w",
        "--workloads",
        type=selection(EVERY_WORKLOAD, "="),
        default=",".join(EVERY_WORKLOAD),
        help="NAME[=SIZE],... of " + ", ".join(EVERY_WORKLOAD),
    )
    parser.add_argument(
        "-t",
        "--tools",
        type=selection(TOOLS, ":"),
        default=",".join(tool for tool in TOOLS if tool not in ("ceres", "cpp", "numpy")),
        help="TOOL[:MODE],... of " + ", ".join(TOOLS),
    )
    parser.add_argument("--threads", type=int, help="how many processors each tool may use (default: all)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speed-ups, as .svg or .png")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--seconds", type=float, default=1, help="how long to repeat the steady call (default 1)"
    )
    parser.add_argument("--timeout", type=float, default=90, help="seconds for each process (default 90)")
    parser.add_argument(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write every run to FILE, or in place of the table",
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that launch() ends its child

    if options.threads:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])

    results = []
    for name, size in options.workloads:
        workload, records = EVERY_WORKLOAD[name], []
        size = int(size or workload.size)
        for tool, chosen in options.tools:
            for mode in modes(workload, tool, chosen):
                r = {"tool": tool, "mode": mode, **launch(name, tool, mode, size, options)}
                outcome = (
                    f"{figure(r['steady_ms'])} ms"
                    if r["status"] == "ok"
                    else f"{r['status']} {r.get('error', '')[:200]}"
                )
                print(f"{name} {tool}:{mode} {outcome}", file=sys.stderr, flush=True)
                records.append(r)
        check(records, workload.tolerance)
        for r in records:
            if r["status"] == "wrong":
                print(f"{name} {r['tool']}:{r['mode']} gave a wrong result", file=sys.stderr)
        results.append({"workload": name, "size": size, **compare(records), "runs": records})

    if options.chart:
        from chart import draw  # Only this needs Matplotlib.

        draw(results, options.chart)
    if options.json not in (None, "-"):
        Path(options.json).write_text(json.dumps(results) + "\n")
    print(json.dumps(results) if options.json == "-" else table(results))
    return int(
        any(
            r["tool"] == "jacana" and r["status"] not in ("ok", "missing") for x in results for r in x["runs"]
        )
    )


if __name__ == "__main__":
    sys.exit(main())
