"""The shape of one strut in its artery. z runs along the artery, and y into the wall from its
inner surface, so that r = R + y."""

from dataclasses import dataclass

import numpy as np

from patency.solver.result import Array

ARC_POINTS = 129


@dataclass(frozen=True)
class Geometry:
    """One ring, with a square section whose corners may be rounded. Lengths in m."""

    lumen_radius: float
    wall_thickness: float
    half_length: float
    half_strut: float
    coating_thickness: float
    denuded_length: float
    corner_radius: float = 0.0
    centre_depth: float = 0.0
    """y of the strut's centre."""

    @property
    def reach(self) -> float:
        """From the strut's centre to the coating's surface."""
        return self.half_strut + self.coating_thickness

    def outline(self, offset: float) -> Array:
        """Points (z, y), for z ≥ 0, from the lumen's side round to the wall's, `offset` outside
        the strut's surface. Those of two offsets correspond one to one."""
        radius = self.corner_radius and self.corner_radius + offset
        extent = self.half_strut + offset
        turn = np.linspace(0, np.pi / 2, ARC_POINTS)
        corner = extent - radius + radius * np.column_stack([np.cos(turn), np.sin(turn)])
        deep_half = np.vstack([corner, [0, extent]])
        points: Array = np.vstack([deep_half[::-1] * [1, -1], deep_half])
        return np.asarray(points + np.array([0, self.centre_depth]))

    def _ring_volume(self, offset: float, least_depth: float = -np.inf) -> float:
        z, y = self.outline(offset).T
        depth = np.maximum(y, least_depth)
        return float(2 * np.trapezoid(z, np.pi * depth * (2 * self.lumen_radius + depth)))

    @property
    def coating_volume(self) -> float:
        return self._ring_volume(self.coating_thickness) - self._ring_volume(0)

    @property
    def wall_volume(self) -> float:
        """The annulus less the embedded part of the coated strut, m³."""
        annulus = np.pi * self.wall_thickness * (2 * self.lumen_radius + self.wall_thickness)
        return 2 * self.half_length * annulus - self._ring_volume(self.coating_thickness, 0)
