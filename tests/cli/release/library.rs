//! The built-in protocols, systems and workloads keep every name that a user's file can refer to.

use std::collections::BTreeSet;

use cohesim_timing::System;
use cohesim_workloads::Workload;

use super::record::{assert_kept, entries};
use crate::text;

/// The declarations of a protocol's text, each after the name of its machine, if it is in one.
/// They lack what does not affect an extension: values, bodies, orders, networks, permissions,
/// and whether a state holds an MSHR.
fn declarations(source: &str) -> BTreeSet<String> {
    let mut machine = String::new();
    let declarations = source.lines().filter_map(|line| {
        let mut words: Vec<_> = line.split(['/', '{']).next()?.split_whitespace().collect();
        match *words.first()? {
            "machine" => machine = format!(".{}", words[1]),
            "param" | "network" => return Some(format!(": {} {}", words[0], words[1])),
            "message" => {
                let on = words.iter().position(|&word| word == "on")?;
                words.drain(on..on + 2);
                return Some(format!(": {}", words.join(" ")));
            }
            _ => words.retain(|&word| word != "readable" && word != "writable"),
        }
        Some(format!("{machine}: {}", as_state(&words.join(" "))))
    });
    declarations.collect()
}

fn as_state(declaration: &str) -> String {
    declaration.replacen("transient ", "state ", 1)
}

#[test]
fn a_file_that_extends_a_protocol_loads_and_inherits_the_same_declarations() {
    let recorded = entries(include_str!("protocols.txt"));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.coh");
    // A protocol's entry is followed by those of its machines, whose names have a dot.
    for parts in recorded.chunk_by(|_, (name, _)| name.contains('.')) {
        let protocol = &parts[0].0;
        let mut file = "protocol mine\npromises none\n".to_owned();
        for (base, _) in &parts[1..] {
            let machine = &base[protocol.len() + 1..];
            file += &format!("machine {machine} extends {base}\n");
        }
        std::fs::write(&path, file).unwrap();
        cohesim::Protocol::load(&path).unwrap_or_else(|error| panic!("{protocol}: {error}"));
        let source = text(&["export", path.to_str().unwrap(), "--to", "source"], 0);
        let inherited = declarations(&source);
        for (name, items) in parts {
            let machine = &name[protocol.len()..];
            assert_kept(name, items, |item| {
                inherited.contains(&format!("{machine}: {}", as_state(item)))
            });
        }
    }
}

fn extension_of(system: &str) -> System {
    System::from_text("mine.toml", &format!("extends = \"{system}\"\n")).expect(system)
}

#[test]
fn a_file_that_extends_a_system_loads_and_inherits_the_same_keys() {
    for (system, keys) in entries(include_str!("systems.txt")) {
        let inherited = extension_of(&system).source();
        assert_kept(&system, &keys, |key| {
            inherited.contains(&format!("\n{key} = "))
        });
    }
}

#[test]
fn systems_take_the_same_optional_keys() {
    for (name, keys) in entries(include_str!("settings.txt")) {
        let system = extension_of(&name);
        assert_kept(&name, &keys, |key| system.keys().any(|known| known == key));
    }
}

#[test]
fn workloads_take_the_same_parameters_and_choices() {
    let trace = "simulator-bridge/workloads/tests/samples/handoff.csv";
    for (name, parameters) in entries(include_str!("workloads.txt")) {
        let workload = Workload::find(&name.replace("TRACE", trace)).expect(&name);
        assert_kept(&name, &parameters, |item| match item.split_once('=') {
            Some((key, choice)) => workload.clone().set(key, choice).is_ok(),
            None => workload.takes(item),
        });
    }
}
