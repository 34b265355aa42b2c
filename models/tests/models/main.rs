//! The models crate, tested through its public API.

mod cores;
mod dialects;
mod explanations;
mod generator;
mod loops;
mod machine;
mod macros;
mod properties;
mod ptx_forms;
mod published;
mod suite;
mod types;

use cohesim_models::{Limits, Model, Test, Verdict};

/// A PTX test with a thread for each `;`-separated program, each in its own CTA of one GPU.
fn ptx(threads: &[&str], claim: &str) -> Test {
    placed(threads, |thread| thread, claim)
}

fn placed(threads: &[&str], cta: impl Fn(usize) -> usize, claim: &str) -> Test {
    let columns: Vec<Vec<_>> = threads
        .iter()
        .map(|code| code.split(';').collect())
        .collect();
    let header: Vec<_> = (0..threads.len())
        .map(|thread| format!("P{thread}@cta {},gpu 0", cta(thread)))
        .collect();
    let mut text = format!("PTX T\n{{ }}\n{};\n", header.join("|"));
    for row in 0..columns.iter().map(Vec::len).max().unwrap() {
        let cells: Vec<_> = columns
            .iter()
            .map(|cells| *cells.get(row).unwrap_or(&""))
            .collect();
        text += &(cells.join("|") + ";\n");
    }
    Test::parse(&(text + claim)).unwrap()
}

fn built_in(name: &str) -> Test {
    Test::parse(cohesim_specs::LITMUS.get(name).unwrap()).unwrap()
}

fn verdict(model: Model, test: &Test) -> Verdict {
    model.judge(test, Limits::default()).verdict
}

fn states(model: Model, test: &Test) -> Vec<String> {
    model
        .allowed(test, Limits::default())
        .unwrap()
        .iter()
        .map(|outcome| test.spell(outcome))
        .collect()
}
