//! A kernel that gathers, for remapping. Its compute counts are estimates.

use std::sync::Arc;

use super::{Array, Generator, Plan, random::shuffled};
use crate::remap::{self, ABSENT, Arrays, Irregular, Jobs, Remapping, VARIANTS, View};
use crate::{Distribution, Error, Kernel, Parameter, Step, Steps, Target};
use crate::{graph::Graph, parameter::Settings, warp::Flow};

pub(super) const CFD: Generator = Generator {
    name: "cfd",
    summary: "Rodinia's Euler solver: each cell of a mesh gathers five variables from four neighbours",
    parameters: &[
        Parameter::number("size", "cells", 8 << 10, [1, 1 << 26]),
        Parameter::number(
            "steps",
            "stages of the solver, each of two launches",
            6,
            [1, 1 << 16],
        ),
        Parameter::number(
            "disorder",
            "cells in each run whose numbers are shuffled",
            1024,
            [1, 1 << 26],
        ),
        remap::parameter(remap::EVERY_METHOD, &VARIANTS),
        remap::SHARE,
        remap::OVERLAP,
        remap::HOST_COST,
    ],
    small_size: None,
    open: cfd,
};

const FACES: u64 = 4;
const VARIABLES: u64 = 5;

/// Arrays hold one field after another, each with an element for every cell.
#[derive(Clone, Copy)]
struct Mesh {
    target: Target,
    cells: u64,
    variables: Array,
    neighbours: Array,
    normals: Array,
    factors: Array,
    fluxes: Array,
}

struct Solver {
    mesh: Mesh,
    steps: u64,
    disorder: u64,
    jobs: Option<Arc<Jobs>>,
}

fn cfd(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let cells = settings.number("size");
    let mesh = Mesh {
        target: plan.target,
        cells,
        variables: plan.input("variables", VARIABLES * cells),
        neighbours: plan.input("neighbours", FACES * cells),
        normals: plan.input("normals", 3 * FACES * cells),
        factors: plan.input("factors", cells),
        fluxes: plan.array("fluxes", VARIABLES * cells, Distribution::Split),
    };
    plan.copy_out(mesh.variables);
    let solver = Solver {
        mesh,
        steps: settings.number("steps"),
        disorder: settings.number("disorder"),
        jobs: None,
    };
    Remapping::new(settings, &mut plan, [cells, FACES * cells, VARIABLES]).run(plan, solver)
}

/// The neighbours of tetrahedra that fill a cube of cubes, six to each. One is a path along a cube's
/// edges from its lowest corner to its highest, and is named by the order of the three axes.
fn tetrahedra(cells: u64, disorder: u64) -> Graph {
    const ORDERS: [[usize; 3]; 6] = [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ];
    let side = (1..)
        .find(|side| 6 * side * side * side >= cells as i64)
        .unwrap_or(1);
    let numbers = shuffled(cells, disorder);
    let number = |cube: [i64; 3], axes: [usize; 3]| {
        let order = ORDERS.iter().position(|&order| order == axes)? as i64;
        let inside = cube.iter().all(|at| (0..side).contains(at));
        let cell = 6 * (cube[0] + side * (cube[1] + side * cube[2])) + order;
        numbers.get(cell as usize).copied().filter(|_| inside)
    };
    let mut columns = vec![ABSENT; (FACES * cells) as usize];
    for (cell, &own) in (0..).zip(&numbers) {
        let cube = [
            cell / 6 % side,
            cell / 6 / side % side,
            cell / 6 / side / side,
        ];
        let [a, b, c] = ORDERS[cell as usize % 6];
        let (mut next, mut previous) = (cube, cube);
        next[a] += 1;
        previous[c] -= 1;
        let faces = [
            (cube, [b, a, c]),
            (cube, [a, c, b]),
            (next, [b, c, a]),
            (previous, [c, a, b]),
        ];
        let faces = faces.map(|(cube, axes)| number(cube, axes).unwrap_or(ABSENT));
        columns[4 * own as usize..][..4].copy_from_slice(&faces);
    }
    Graph::regular(FACES as u32, columns)
}

impl Irregular for Solver {
    fn jobs(&mut self, round: u64) -> Option<Arc<Jobs>> {
        let Mesh { cells, target, .. } = self.mesh;
        let jobs = self.jobs.get_or_insert_with(|| {
            let mesh = Arc::new(tetrahedra(cells, self.disorder));
            Arc::new(Jobs::of_vertices(mesh, 1, &target))
        });
        (round < self.steps).then(|| Arc::clone(jobs))
    }

    fn arrays(&self, _: u64) -> Arrays {
        Arrays {
            gathered: self.mesh.variables,
            written: true,
            indices: self.mesh.neighbours,
            by_reference: vec![self.mesh.normals],
            by_job: vec![self.mesh.factors],
            ..Arrays::default()
        }
    }

    fn kernel(&self, _: u64, view: View) -> Kernel {
        let mesh = self.mesh;
        let grid = Plan::grid_on(mesh.target, view.items(), 192);
        grid.kernel("cfd flux", move |items, cursor, out| {
            let (seats, face) = (|| view.seats(items), cursor.turn);
            let places = |field: u64| {
                let view = &view;
                seats().map(move |seat| field * mesh.cells + view.place(seat))
            };
            if face == 0 {
                view.find_jobs(seats(), out);
                for field in 0..VARIABLES {
                    let own = seats().map(|seat| field * mesh.cells + view.own(seat));
                    out.each(mesh.variables, own).load();
                }
                out.wait().compute(50);
            } else if face == FACES {
                (0..VARIABLES).for_each(|field| _ = out.each(mesh.fluxes, places(field)).store());
                return Flow::Done;
            }
            if seats().any(|seat| view.reads_indices(seat, face)) {
                out.each(mesh.neighbours, places(face)).load();
            }
            for axis in 0..3 {
                out.each(mesh.normals, places(face + FACES * axis)).load();
            }
            out.wait().compute(8);
            for field in 0..VARIABLES {
                seats().for_each(|seat| view.gather(mesh.variables, field, seat, face, out));
                out.load();
            }
            out.wait();
            let faces = seats().flat_map(|seat| view.references(seat, face));
            let inner = faces.filter_map(|face| view.element(face)).count();
            for (busy, count) in [(inner, 110), (items.count as usize - inner, 20)] {
                view.compute(if busy > 0 { count } else { 0 }, busy, items, out);
            }
            Flow::More
        })
    }

    fn around(&self, _: u64, view: View) -> [Vec<Step>; 2] {
        let mesh = self.mesh;
        let grid = Plan::grid_on(mesh.target, mesh.cells, 192);
        let advance = grid.kernel("cfd time step", move |items, _, out| {
            let (view, seats) = (&view, || view.seats(items));
            let own = |field| seats().map(move |seat| field * mesh.cells + view.own(seat));
            let places = |field| seats().map(move |seat| field * mesh.cells + view.place(seat));
            view.find_jobs(seats(), out);
            out.each(mesh.factors, places(0)).load();
            for field in 0..VARIABLES {
                out.each(mesh.variables, own(field)).load();
                out.each(mesh.fluxes, places(field)).load();
            }
            out.wait().compute(16);
            (0..VARIABLES).for_each(|field| _ = out.each(mesh.variables, own(field)).store());
            Flow::Done
        });
        [Vec::new(), vec![Step::Kernel(advance)]]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tetrahedra_meet_face_to_face() {
        let mesh = tetrahedra(6 * 27, 16);
        let (outer, inner): (Vec<_>, Vec<_>) = mesh.edges().partition(|edge| edge[1] == ABSENT);
        assert_eq!(outer.len(), 6 * 9 * 2);
        assert!(
            inner
                .iter()
                .all(|&[a, b]| a != b && inner.contains(&[b, a]))
        );
    }
}
