//! The commands keep their flags, their exit statuses and the fields of their JSON.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::record::{assert_kept, entries};
use crate::cohesim;

#[test]
fn commands_take_the_same_flags_and_values() {
    let parses = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        cohesim(&words).ok().is_ok()
    };
    for line in ["-h", "--help", "-V", "--version", "help check"] {
        assert!(parses(line), "{line}");
    }
    // `--help` ends the command without running it, but only after parsing what comes before.
    assert!(!parses("check --unknown --help"));
    assert!(!parses("check --engine unknown --help"));
    for (command, flags) in entries(include_str!("flags.txt")) {
        assert_kept(&command, &flags, |flag| {
            parses(&format!("{command} {flag} --help"))
        });
    }
}

/// Adds `PATH TYPE` for `value` and for all that it holds, once for each type that it satisfies.
fn collect_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    let types: &[&str] = match value {
        Value::Null => &[],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["number", "integer"],
        Value::String(_) => &["string"],
        Value::Array(elements) => {
            for element in elements {
                collect_fields(&format!("{path}[]"), element, fields);
            }
            &["array"]
        }
        Value::Object(members) => {
            for (name, member) in members {
                collect_fields(&format!("{path}.{name}"), member, fields);
                collect_fields(&format!("{path}.*"), member, fields);
            }
            &["object"]
        }
    };
    fields.extend((types.iter().chain(&["any"])).map(|name| format!("{path} {name}")));
}

#[test]
fn commands_give_the_same_exit_statuses_and_json_fields() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &[u8]| fs::write(folder.path().join(name), text).unwrap();
    let uncached = include_str!("uncached.coh");
    let never_performs = uncached.replace("perform o on memory; ", "");
    let reorders = uncached.replace("promises sc", "promises sc\nissue relaxed");
    write("uncached.coh", uncached.as_bytes());
    write("broken.coh", never_performs.as_bytes());
    write("unordered.coh", reorders.as_bytes());
    write(
        "stuck.coh",
        uncached.replace("complete o", "stall").as_bytes(),
    );
    write("malformed.litmus", b"X86 cut short {");

    for (name, recorded) in entries(include_str!("json.txt")) {
        let (command, status) = name.split_once(" -> ").unwrap();
        let (command, saved_as) = command.split_once(" > ").unwrap_or((command, "output"));
        let words: Vec<_> = command.split(' ').chain(["--json"]).collect();
        let run = cohesim(&words).current_dir(&folder).assert();
        let run = run.code(status.parse::<i32>().unwrap());
        write(saved_as, &run.get_output().stdout);
        let json: Value = serde_json::from_slice(&run.get_output().stdout).expect(command);
        assert_eq!(json["schema"], 1, "{command}");
        let mut fields = BTreeSet::new();
        collect_fields("", &json, &mut fields);
        assert_kept(command, &recorded, |field| {
            fields.contains(&format!(".{field}"))
        });
    }
}
