//! A few patterns of litmus test, written out at every scope with every operation that fits.
//!
//! A protocol may treat each order and scope in its own way, and tests picked by hand miss some.

use std::sync::LazyLock;

use cohesim_protocols::Scope;
use itertools::Itertools;

use Distance::{Far, Here, Near};

use crate::dialect::write::program_rows;

/// Each variant's name and text.
pub(crate) static VARIANTS: LazyLock<Vec<(String, String)>> =
    LazyLock::new(|| PATTERNS.iter().flat_map(Pattern::variants).collect());

struct Pattern {
    name: &'static str,
    /// The indices in [`Scope::ALL`] that `WIDE` stands for in turn. `NEAR` stands for each
    /// narrower one.
    scopes: &'static [usize],
    /// Where each thread runs, and its instructions, among which are the names of [`ROLES`].
    threads: &'static [(Distance, &'static str)],
    claim: &'static str,
}

/// Where a thread runs: in the first CTA, or as far from it as `NEAR` or `WIDE` reaches.
#[derive(Clone, Copy, PartialEq)]
enum Distance {
    Here,
    Near,
    Far,
}

/// Branches guard the data, so that most patterns are race-free and `drf` judges them too.
#[rustfmt::skip]
const PATTERNS: [Pattern; 17] = [
    Pattern {
        name: "MP", scopes: &[0, 1, 2],
        threads: &[(Here, "write; release"), (Far, "acquire; beq r0, 0, End; read; End:")],
        claim: r"~exists (P1:r0=1 /\ P1:r1=0)",
    },
    Pattern {
        name: "CoWR", scopes: &[0],
        threads: &[(Here, "write; read")],
        claim: "~exists (P0:r1=0)",
    },
    Pattern {
        name: "CoRR", scopes: &[0, 1, 2],
        threads: &[(Here, "st.relaxed.WIDE x, 1"), (Far, "observe; beq r0, 0, End; read; End:")],
        claim: r"~exists (P1:r0=1 /\ P1:r1=0)",
    },
    // The reader's neighbour may have a fill in flight.
    Pattern {
        name: "CoRR-fill", scopes: &[1, 2],
        threads: &[
            (Here, "st.relaxed.WIDE x, 1"),
            (Far, "observe; beq r0, 0, End; ld.weak r1, x; End:"),
            (Far, "ld.weak r0, x"),
        ],
        claim: r"~exists (P1:r0=1 /\ P1:r1=0)",
    },
    // The reader holds x, and has the word beside it on its way as it acquires.
    Pattern {
        name: "MP-fill", scopes: &[1],
        threads: &[
            (Here, "ld.relaxed.WIDE r0, z; st.weak x, 1; st.release.WIDE y, 1"),
            (Far, "ld.acquire.WIDE r0, y; beq r0, 0, End; ld.weak r1, x; End:"),
            (Far, "ld.weak r0, z"),
        ],
        claim: r"~exists (P1:r0=1 /\ P1:r1=0)",
    },
    // Another CTA of the reader's GPU has a store in flight.
    Pattern {
        name: "MP-store", scopes: &[2],
        threads: &[
            (Far, "st.weak x, 1; st.release.WIDE y, 1"),
            (Here, "ld.acquire.WIDE r0, y; beq r0, 0, End; ld.weak r1, x; End:"),
            (Near, "st.weak z, 1"),
        ],
        claim: r"~exists (P1:r0=1 /\ P1:r1=0)",
    },
    Pattern {
        name: "Atomicity", scopes: &[0, 1, 2],
        threads: &[(Here, "increment"), (Far, "increment")],
        claim: r"forall (x=2 /\ P0:r0!=P1:r0)",
    },
    Pattern {
        name: "SB", scopes: &[0, 1, 2],
        threads: &[
            (Here, "st.relaxed.WIDE x, 1; fence.sc.WIDE; ld.relaxed.WIDE r0, y"),
            (Far, "st.relaxed.WIDE y, 1; fence.sc.WIDE; ld.relaxed.WIDE r0, x"),
        ],
        claim: r"~exists (P0:r0=0 /\ P1:r0=0)",
    },
    // The spinner has given its flag a first value with a weak store.
    Pattern {
        name: "Spin", scopes: &[0, 1, 2],
        threads: &[
            (Here, "st.weak x, 2; st.release.WIDE y, 1; ld.relaxed.WIDE r0, y; bne r0, 2, End; \
                    Spin:; ld.relaxed.WIDE r0, x; bne r0, 1, Spin; End:"),
            (Far, "ld.acquire.WIDE r0, y; beq r0, 0, End; st.relaxed.WIDE y, 2; \
                   st.relaxed.WIDE x, 1; End:"),
        ],
        claim: r"forall (P1:r0=0 \/ x=1)",
    },
    // The spinner has used another line first, or uses one in each lap.
    Pattern {
        name: "Spin-after", scopes: &[1, 2],
        threads: &[(Here, "aside; Spin:; observe; beq r0, 0, Spin"), (Far, "st.relaxed.WIDE x, 1")],
        claim: "forall (P0:r0=1)",
    },
    Pattern {
        name: "Spin-beside", scopes: &[1, 2],
        threads: &[(Here, "Spin:; observe; aside; beq r0, 0, Spin"), (Far, "st.relaxed.WIDE x, 1")],
        claim: "forall (P0:r0=1)",
    },
    Pattern {
        name: "WRC", scopes: &[1, 2],
        threads: &[
            (Near, "publish"),
            (Here, "ld.relaxed.NEAR r0, x; beq r0, 0, End; release; End:"),
            (Far, "ld.acquire.WIDE r0, y; beq r0, 0, End; ld.weak r1, x; End:"),
        ],
        claim: r"~exists (P2:r0=1 /\ P2:r1=0)",
    },
    // Another release is under way.
    Pattern {
        name: "WRC-busy", scopes: &[2],
        threads: &[
            (Near, "st.relaxed.NEAR x, 1; fence.release.WIDE"),
            (Here, "ld.relaxed.NEAR r0, x; beq r0, 0, End; st.release.WIDE y, 1; End:"),
            (Far, "ld.acquire.WIDE r0, y; beq r0, 0, End; ld.weak r1, x; End:"),
        ],
        claim: r"~exists (P2:r0=1 /\ P2:r1=0)",
    },
    Pattern {
        name: "ISA2", scopes: &[1, 2],
        threads: &[
            (Far, "st.weak x, 1; st.release.WIDE y, 1"),
            (Here, "ld.acquire.WIDE r0, y; beq r0, 0, End; st.release.NEAR z, 1; End:"),
            (Near, "ld.acquire.NEAR r0, z; beq r0, 0, End; ld.weak r1, x; End:"),
        ],
        claim: r"~exists (P2:r0=1 /\ P2:r1=0)",
    },
    Pattern {
        name: "Barrier", scopes: &[1, 2],
        threads: &[
            (Here, "st.weak x, 1; bar.cta.sync 0"),
            (Here, "bar.cta.sync 0; st.release.WIDE y, 1"),
            (Far, "ld.acquire.WIDE r0, y; beq r0, 0, End; ld.weak r1, x; End:"),
        ],
        claim: r"~exists (P2:r0=1 /\ P2:r1=0)",
    },
    // Only `sc` and `tso` forbid the last two: they ignore scopes.
    Pattern {
        name: "SB-drain", scopes: &[2],
        threads: &[
            (Here, "st.weak x, 1; drain; ld.weak r0, y"),
            (Far, "st.relaxed.sys y, 1; fence.sc.sys; ld.relaxed.sys r0, x"),
        ],
        claim: r"exists (P0:r0=0 /\ P1:r0=0)",
    },
    Pattern {
        name: "IRIW", scopes: &[2],
        threads: &[
            (Here, "st.weak x, 1"),
            (Here, "ld.weak r0, x; ld.weak r1, y"),
            (Far, "st.weak y, 1"),
            (Far, "ld.weak r0, y; ld.weak r1, x"),
        ],
        claim: r"exists (P1:r0=1 /\ P1:r1=0 /\ P3:r0=1 /\ P3:r1=0)",
    },
];

/// The instructions that can fill each role, the plainest first. A variant is named by their
/// mnemonics.
#[rustfmt::skip]
const ROLES: [(&str, &[&str]); 9] = [
    ("write", &[
        "st.weak x, 1", "st.weak x, 1; st.weak z, 1", "st.relaxed.cta z, 1; st.weak x, 1",
        "st.relaxed.cta x, 1", "st.relaxed.gpu x, 1", "st.relaxed.sys x, 1",
        "atom.relaxed.cta.exch r2, x, 1", "atom.relaxed.gpu.exch r2, x, 1",
        "atom.relaxed.sys.exch r2, x, 1",
    ]),
    ("read", &[
        "ld.weak r1, x", "ld.relaxed.cta r1, x", "ld.relaxed.gpu r1, x", "ld.relaxed.sys r1, x",
        "atom.relaxed.cta.or r1, x, 0", "atom.relaxed.gpu.or r1, x, 0",
        "atom.relaxed.sys.or r1, x, 0",
    ]),
    ("release", &[
        "st.release.WIDE y, 1", "atom.release.WIDE.exch r3, y, 1", "atom.acq_rel.WIDE.exch r3, y, 1",
        "fence.release.WIDE; st.relaxed.WIDE y, 1", "fence.acq_rel.WIDE; st.relaxed.WIDE y, 1",
        "fence.sc.WIDE; st.relaxed.WIDE y, 1",
    ]),
    ("acquire", &[
        "ld.acquire.WIDE r0, y", "atom.acquire.WIDE.or r0, y, 0", "atom.acq_rel.WIDE.or r0, y, 0",
        "ld.relaxed.WIDE r0, y; fence.acquire.WIDE", "ld.relaxed.WIDE r0, y; fence.acq_rel.WIDE",
        "ld.relaxed.WIDE r0, y; fence.sc.WIDE",
    ]),
    ("observe", &["ld.relaxed.WIDE r0, x", "ld.acquire.WIDE r0, x", "atom.relaxed.WIDE.or r0, x, 0"]),
    ("aside", &["ld.relaxed.WIDE r1, y", "ld.weak r1, y", "st.weak y, 1", "st.relaxed.WIDE y, 1"]),
    ("publish", &[
        "st.relaxed.NEAR x, 1", "st.relaxed.WIDE x, 1", "atom.relaxed.NEAR.exch r2, x, 1",
        "st.weak z, 1; st.relaxed.NEAR x, 1",
    ]),
    ("drain", &[
        "fence.sc.cta", "fence.sc.gpu", "atom.relaxed.cta.exch r1, x, 1",
        "atom.relaxed.gpu.exch r1, x, 1", "atom.relaxed.sys.exch r1, x, 1",
    ]),
    ("increment", &[
        "atom.relaxed.WIDE.add r0, x, 1", "atom.acquire.WIDE.add r0, x, 1",
        "atom.release.WIDE.add r0, x, 1", "atom.acq_rel.WIDE.add r0, x, 1",
    ]),
];

/// A role with the instructions that fill it. Every other role keeps its plainest.
type Substitution = (&'static str, &'static str);

impl Pattern {
    fn variants(&self) -> impl Iterator<Item = (String, String)> {
        let has_near = self.threads.iter().any(|thread| thread.0 == Near);
        let scopes = self.scopes.iter().flat_map(move |&wide| match has_near {
            true => (0..wide).map(|near| vec![near, wide]).collect(),
            false => vec![vec![wide]],
        });
        let lines = (self.threads.iter().flat_map(|it| it.1.split("; "))).collect_vec();
        let substitutions = (ROLES.iter().filter(|role| lines.contains(&role.0)))
            .flat_map(|&(role, ways)| ways[1..].iter().map(move |&way| Some((role, way))));
        let substitutions = [None].into_iter().chain(substitutions).collect_vec();
        (scopes.cartesian_product(substitutions))
            .map(|(scopes, substitution)| self.variant(&scopes, substitution))
    }

    fn variant(&self, scopes: &[usize], substitution: Option<Substitution>) -> (String, String) {
        let (near, wide) = (scopes[0], scopes[scopes.len() - 1]);
        let word = |scope: usize| Scope::ALL[scope].name();
        let scoped = |text: &str| (text.replace("NEAR", word(near))).replace("WIDE", word(wide));
        let mut name = self.name.to_owned();
        name.extend(scopes.iter().flat_map(|&scope| [".", word(scope)]));
        if let Some((role, way)) = substitution {
            let mut words = way.split("; ").filter_map(|line| line.split(' ').next());
            name += &scoped(&format!("+{role}={}", words.join(",")));
        }

        let instructions = |line| {
            let plainest = ROLES.iter().map(|&(role, ways)| (role, ways[0]));
            let mut ways = substitution.into_iter().chain(plainest);
            ways.find(|way| way.0 == line).map_or(line, |way| way.1)
        };
        let column = |(thread, &(distance, code)): (usize, &(Distance, &'static str))| {
            let levels = match distance {
                Here => 0,
                Near => near,
                Far => wide,
            };
            let heading = format!("P{thread}@cta {levels},gpu {}", levels / 2);
            let lines = code
                .split("; ")
                .flat_map(|line| instructions(line).split("; "));
            [heading].into_iter().chain(lines.map(scoped)).collect_vec()
        };
        let columns = self.threads.iter().enumerate().map(column).collect_vec();
        let rows = program_rows(&columns);
        // Locations share lines in the order in which they are declared.
        let data = if rows.contains(" z") { "x=0; z=0;" } else { "" };
        let text = format!("PTX {name}\n{{ {data} }}\n{rows}{}\n", self.claim);
        (name, text)
    }
}
