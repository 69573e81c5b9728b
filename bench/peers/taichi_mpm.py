"""The method of examples/mpm, in Taichi. Its stencils are unrolled, and its arithmetic is fast-math."""

from typing import Any

import numpy as np
import taichi as ti

WALL = 2
OFFSETS = [(x, y, z) for x in range(3) for y in range(3) for z in range(3)]


@ti.data_oriented
class Solver:
    """Each particle adds to its 27 nodes, as in Taichi's own MPM examples."""

    def __init__(self, size: int, dt: float, gravity: float, count: int) -> None:
        self.size = size
        self.dt = dt
        self.gravity = gravity
        self.position = ti.Vector.field(3, ti.f32, count)
        self.velocity = ti.Vector.field(3, ti.f32, count)
        self.gradient = ti.Matrix.field(3, 3, ti.f32, count)
        self.deformation = ti.Matrix.field(3, 3, ti.f32, count)
        # Density, shear and bulk.
        self.material = ti.Vector.field(3, ti.f32, count)
        # Momentum and mass.
        self.grid = ti.Vector.field(4, ti.f32, (size,) * 3)

    def load(self, state: dict[str, Any]) -> None:
        # Taichi's grid has z varying fastest, so x and z change places to keep the particles' locality.
        for name, values in state.items():
            axes = () if name == "material" else tuple(range(1, values.ndim))
            getattr(self, name).from_numpy(np.ascontiguousarray(np.flip(values, axes)))

    def positions(self) -> Any:
        return self.position.to_numpy()[:, ::-1]

    # Taichi compiles annotations as its own types, so what it compiles has none.
    @ti.func
    def stencil(self, p):
        base = ti.cast(self.position[p] - 0.5, ti.i32)
        x = self.position[p] - base
        weights = ti.Matrix.rows(
            [0.5 * (1.5 - x) ** 2, 0.75 - (x - 1) ** 2, 0.5 * (x - 0.5) ** 2]
        )
        return base, x, weights

    @ti.func
    def shares(self, p):
        _, x, w = self.stencil(p)
        mass, shear, bulk = self.material[p]
        f = self.deformation[p]
        one = ti.Matrix.identity(ti.f32, 3)
        volume = ti.max(f.determinant(), 0.01)
        stress = shear * (f @ f.transpose() - one) + bulk * ti.log(volume) * one
        slope = mass * self.gradient[p] - 4 * self.dt * stress
        return w, mass, mass * self.velocity[p] - slope @ x, slope

    @ti.func
    def spread(self):
        for p in self.position:
            base = self.stencil(p)[0]
            w, mass, at_base, slope = self.shares(p)
            for i, j, k in ti.static(OFFSETS):
                offset = ti.Vector([i, j, k])
                share = ti.math.vec4(at_base + slope @ offset, mass)
                self.grid[base + offset] += w[i, 0] * w[j, 1] * w[k, 2] * share

    @ti.kernel
    def step(self):
        for node in ti.grouped(self.grid):
            self.grid[node] = 0
        self.spread()
        for node in ti.grouped(self.grid):
            total = self.grid[node]
            if total.w > 1e-20:
                v = total.xyz / total.w
                v.y -= self.dt * self.gravity
                near = (node <= WALL) & (v < 0)
                far = (node >= self.size - 1 - WALL) & (v > 0)
                self.grid[node] = ti.math.vec4(ti.select(near | far, 0, v), 0)
        for p in self.position:
            base, x, w = self.stencil(p)
            velocity = ti.Vector.zero(ti.f32, 3)
            moment = ti.Matrix.zero(ti.f32, 3, 3)
            for i, j, k in ti.static(OFFSETS):
                offset = ti.Vector([i, j, k])
                share = w[i, 0] * w[j, 1] * w[k, 2] * self.grid[base + offset].xyz
                velocity += share
                moment += share.outer_product(offset)
            gradient = 4 * (moment - velocity.outer_product(x))
            self.velocity[p] = velocity
            self.gradient[p] = gradient
            moved = self.position[p] + self.dt * velocity
            self.position[p] = ti.math.clamp(moved, 1, self.size - 2)
            one = ti.Matrix.identity(ti.f32, 3)
            f = (one + self.dt * gradient) @ self.deformation[p]
            if self.material[p][1] == 0:
                volume = f.determinant()
                f = one
                f[2, 2] = volume
            self.deformation[p] = f


@ti.data_oriented
class BinnedSolver(Solver):
    """Sums the particles of each node before the atomics, as ours does.

    Taichi has no atomic swap to make lists with, so it sorts the particles' numbers by counting.
    """

    def __init__(self, size: int, dt: float, gravity: float, count: int) -> None:
        super().__init__(size, dt, gravity, count)
        self.counts = ti.field(ti.i32, (size,) * 3)
        self.starts = ti.field(ti.i32, (size,) * 3)
        self.placed = ti.field(ti.i32, ())
        self.rank = ti.field(ti.i32, count)
        self.order = ti.field(ti.i32, count)

    @ti.func
    def spread(self):
        self.placed[None] = 0
        for p in self.position:
            self.rank[p] = ti.atomic_add(self.counts[self.stencil(p)[0]], 1)
        for base in ti.grouped(self.counts):
            if self.counts[base] > 0:
                self.starts[base] = ti.atomic_add(self.placed[None], self.counts[base])
        for p in self.position:
            self.order[self.starts[self.stencil(p)[0]] + self.rank[p]] = p
        for base in ti.grouped(self.counts):
            if self.counts[base] > 0:
                sums = ti.Matrix.zero(ti.f32, 27, 4)
                for n in range(self.counts[base]):
                    p = self.order[self.starts[base] + n]
                    w, mass, at_base, slope = self.shares(p)
                    for i, j, k in ti.static(OFFSETS):
                        share = ti.math.vec4(
                            at_base + slope @ ti.Vector([i, j, k]), mass
                        )
                        share *= w[i, 0] * w[j, 1] * w[k, 2]
                        for lane in ti.static(range(4)):
                            sums[9 * i + 3 * j + k, lane] += share[lane]
                self.counts[base] = 0
                for i, j, k in ti.static(OFFSETS):
                    node = base + ti.Vector([i, j, k])
                    for lane in ti.static(range(4)):
                        self.grid[node][lane] += sums[9 * i + 3 * j + k, lane]
