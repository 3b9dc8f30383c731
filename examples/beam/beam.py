"""A steel cantilever with a load at its tip, as a function and as a command.

python beam.py INPUT.json OUTPUT.json
"""

import json
import sys
from pathlib import Path

LENGTH_MM = 1000
LOAD_N = 2000
MODULUS_MPA = 200_000
DENSITY_KG_MM3 = 7.85e-6


def simulate(design: dict[str, float]) -> dict[str, object]:
    width, height = design["width_mm"], design["height_mm"]
    if height > 8 * width:  # a failure that the optimiser must learn to avoid
        raise ArithmeticError("the beam buckles sideways")
    second_moment = width * height**3 / 12
    positions = [LENGTH_MM * step / 20 for step in range(21)]
    deflections = [
        LOAD_N * x**2 * (3 * LENGTH_MM - x) / (6 * MODULUS_MPA * second_moment) for x in positions
    ]
    print(f"second moment of area: {second_moment:.0f} mm^4")  # goes to the trial's log
    # A file left in the working directory is kept as an artefact.
    Path("section.txt").write_text(f"{width:.2f} mm by {height:.2f} mm\n")
    return {
        "mass_kg": DENSITY_KG_MM3 * width * height * LENGTH_MM,
        "tip_deflection_mm": deflections[-1],
        "series": {"position_mm": positions, "deflection_mm": deflections},
    }


if __name__ == "__main__":
    given, wanted = map(Path, sys.argv[1:])
    wanted.write_text(json.dumps(simulate(json.loads(given.read_text()))))
