//! The flux kernel of Rodinia's Euler solver, which gathers over an unstructured mesh. Its compute
//! counts are estimates.

use std::sync::Arc;

use crate::builder::{Array, Generator, Grid, HostProgram, shuffled};
use crate::graph::Graph;
use crate::parameters::{Parameter, Settings};
use crate::remap::{self, ABSENT, Arrays, Irregular, Jobs, VARIANTS, View};
use crate::stream::{Error, Flow, Kernel, Step, Steps, Target};

pub(crate) const CFD: Generator = Generator {
    name: "cfd",
    summary: "Rodinia's Euler solver: each cell of a mesh gathers five variables from four neighbours",
    parameters: &[
        Parameter::number("size", 8 << 10, [1, 1 << 26]).about("cells"),
        Parameter::number("steps", 6, [1, 1 << 16])
            .about("stages of the solver, each of two launches"),
        Parameter::number("disorder", 1024, [1, 1 << 26])
            .about("cells in each run whose numbers are shuffled"),
        remap::parameter(remap::EVERY_METHOD, &VARIANTS),
        remap::SHARE,
        remap::OVERLAP,
        remap::HOST_COST,
    ],
    open: cfd,
};

const FACES: u64 = 4;
const VARIABLES: u64 = 5;

/// The mesh as a structure of arrays: each array holds one field after another, with an element for
/// every cell.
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

fn cfd(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let cells = settings.number("size");
    let mesh = Mesh {
        target: host.target,
        cells,
        variables: host.in_out("variables", VARIABLES * cells),
        neighbours: host.input("neighbours", FACES * cells),
        normals: host.input("normals", 3 * FACES * cells),
        factors: host.input("factors", cells),
        fluxes: host.split("fluxes", VARIABLES * cells),
    };

    let solver = Solver {
        mesh,
        steps: settings.number("steps"),
        disorder: settings.number("disorder"),
        jobs: None,
    };
    remap::run(
        settings,
        host,
        [cells, FACES * cells, VARIABLES],
        Box::new(solver),
    )
}

/// The neighbours of each cell in the Kuhn triangulation of a cube of cubes. Each cube has six
/// tetrahedra. A tetrahedron is a path along its cube's edges from the lowest corner to the
/// highest, and is named by the order of the three axes.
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
        let grid = Grid::new(mesh.target, view.items(), 192);
        grid.kernel("cfd flux", move |items, state, out| {
            let (teams, face) = (|| view.teams(items), state.iteration);
            let places = |field: u64| {
                let view = &view;
                teams().map(move |team| field * mesh.cells + view.place(team))
            };
            if face == 0 {
                view.find_jobs(teams(), out);
                for field in 0..VARIABLES {
                    let own = teams().map(|team| field * mesh.cells + view.own(team));
                    out.gather(mesh.variables, own);
                }
                out.wait().compute(50);
            } else if face == FACES {
                (0..VARIABLES).for_each(|field| _ = out.scatter(mesh.fluxes, places(field)));
                return Flow::Done;
            }
            if teams().any(|team| view.reads_indices(team, face)) {
                out.gather(mesh.neighbours, places(face));
            }
            for axis in 0..3 {
                out.gather(mesh.normals, places(face + FACES * axis));
            }
            out.wait().compute(8);
            for field in 0..VARIABLES {
                teams().for_each(|team| {
                    view.gathered_elements(mesh.variables, field, team, face, out)
                });
                out.load();
            }
            out.wait();
            let faces = teams().flat_map(|team| view.references(team, face));
            let inner = faces.filter_map(|face| view.element(face)).count();
            for (busy, count) in [(inner, 110), (items.count as usize - inner, 20)] {
                view.compute(if busy > 0 { count } else { 0 }, busy, items, out);
            }
            Flow::More
        })
    }

    fn around(&self, _: u64, view: View) -> [Vec<Step>; 2] {
        let mesh = self.mesh;
        let grid = Grid::new(mesh.target, mesh.cells, 192);
        let advance = grid.kernel("cfd time step", move |items, _, out| {
            let (view, teams) = (&view, || view.teams(items));
            let own = |field| teams().map(move |team| field * mesh.cells + view.own(team));
            let places = |field| teams().map(move |team| field * mesh.cells + view.place(team));
            view.find_jobs(teams(), out);
            out.gather(mesh.factors, places(0));
            for field in 0..VARIABLES {
                out.gather(mesh.variables, own(field));
                out.gather(mesh.fluxes, places(field));
            }
            out.wait().compute(16);
            (0..VARIABLES).for_each(|field| _ = out.scatter(mesh.variables, own(field)));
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
