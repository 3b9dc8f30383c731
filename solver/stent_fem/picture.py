"""A picture of the mesh, the flow and the drug."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
from matplotlib import tri
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure

from patency.solver.result import Array
from patency.solver.stent.model import MICROMETRE
from patency.solver.stent_fem.artery import Artery
from patency.solver.stent_fem.patches import Region, Triangulation

REGION_COLOURS = ListedColormap(["#f2c14e", "#f3c9c3", "#000000", "#d5e6f5"])
DECADES = 5


def draw(
    artery: Artery,
    mesh: Triangulation,
    steady: Mapping[str, Array],
    snapshots: Mapping[float, Mapping[str, Array]],
) -> bytes:
    shape = artery.model.geometry
    z, y = mesh.points.T / MICROMETRE
    wall_z = z[mesh.belongs[Region.WALL]]
    reach, wall = shape.reach / MICROMETRE, shape.wall_thickness / MICROMETRE
    figure = Figure(figsize=(12, 8), layout="constrained")
    panels = figure.subplots(2, 2).ravel()

    def within(*regions: Region) -> tri.Triangulation:
        return tri.Triangulation(z, y, mesh.triangles[np.isin(mesh.regions, regions)])

    def shade(axes: Axes, cells: tri.Triangulation, values: Array, norm: Normalize) -> None:
        painted = axes.tripcolor(cells, values, norm=norm, shading="gouraud")
        figure.colorbar(painted, shrink=0.6)

    everything = within(*Region)
    panels[0].tripcolor(everything, mesh.regions, cmap=REGION_COLOURS, vmin=0, vmax=3)
    panels[0].triplot(everything, color="#444444", linewidth=0.25)
    if artery.blood:
        speed = 1e3 * np.linalg.norm(steady["blood_velocity_m_s"], axis=1)
        shade(panels[1], within(Region.LUMEN), speed, Normalize(0, speed[y > -4 * reach].max()))
    else:
        shade(panels[1], within(Region.WALL), steady["plasma_pressure_pa"], Normalize())

    days = list(snapshots)
    early, middle = days[min(1, len(days) - 1)], days[len(days) // 2]
    free = snapshots[middle]["free_drug_mol_m3"]
    top = max(free[mesh.belongs[Region.WALL]].max(), 1e-30)
    shade(panels[2], everything, free.clip(top / 10**DECADES), LogNorm(top / 10**DECADES, top))
    shade(panels[3], within(Region.WALL), snapshots[early]["receptor_saturation"], Normalize(0, 1))

    titles = (
        f"Mesh at a strut ({len(z):,} nodes in all)",
        "Speed of the blood (mm/s), flowing to the right"
        if artery.blood
        else "Plasma pressure (Pa)",
        f"Free drug (mol/m³) on day {middle:.2g}",
        f"Share of receptors bound on day {early:.2g}",
    )
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, xlabel="along the artery (µm)", ylabel="into the wall (µm)")
        axes.set(xlim=(wall_z.min(), wall_z.max()), ylim=(wall, -4 * reach), aspect="equal")
    centre = artery.sides[-1].centre / MICROMETRE
    near = max(centre - 4 * reach, wall_z.min()), centre + 4 * reach
    panels[0].set(xlim=near, ylim=(3 * reach, -2.5 * reach))
    if artery.blood:
        panels[1].set(ylim=(reach, -4 * reach))
    image = BytesIO()
    figure.savefig(image, format="png", dpi=90)
    return image.getvalue()
