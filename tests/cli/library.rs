//! `list`, `new` and `export --to source`.

use crate::{json, refusal, text};

#[test]
fn list_gives_each_protocol_its_promise() {
    let library = json(&["list"], 0);
    let msi = library["protocols"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == "msi")
        .unwrap();
    assert_eq!(msi["promises"], "sc");
    assert!(msi["summary"].as_str().unwrap().contains("MSI"));
}

#[test]
fn new_writes_a_renamed_copy_and_never_replaces_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let name = folder.path().join("my-mesi");
    let args = ["new", name.to_str().unwrap(), "--from", "mesi"];
    text(&args, 0);
    let file = name.with_extension("coh");
    let copy = text(&["export", file.to_str().unwrap(), "--to", "source"], 0);
    assert_eq!(
        copy,
        text(&["export", "mesi", "--to", "source"], 0).replace("protocol mesi", "protocol my-mesi")
    );
    std::fs::write(&file, "mine").unwrap();
    assert!(refusal(&args).contains("exists already"));
    assert_eq!(std::fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn an_exported_source_has_the_settings_written_in() {
    assert!(
        text(
            &["export", "lease", "--to", "source", "--set", "lease=20"],
            0
        )
        .contains("param lease = 20")
    );
}

#[test]
fn near_names_are_suggested() {
    assert!(refusal(&["export", "halcon", "--to", "source"]).contains("did you mean `halcone`?"));
    assert!(
        refusal(&["export", "lease", "--to", "source", "--set", "leas=2"])
            .contains("did you mean `lease`?")
    );
    assert!(
        refusal(&["export", "lease", "--to", "source", "--set", "lease=x"])
            .contains("whole number")
    );
}

#[test]
fn a_setting_is_written_in_even_where_it_is_the_usual_value() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("derived.coh");
    let source = text(&["export", "lease", "--to", "source"], 0);
    let more = "param base = 1\nparam set = base + 1\nparam derived = base + 2\n";
    std::fs::write(&file, source + more).unwrap();
    let export = ["export", file.to_str().unwrap(), "--to", "source"];
    let settings = ["--set", "base=5", "--set", "set=2"];
    let written = text(&[export, settings].concat(), 0);
    assert!(written.ends_with("param base = 5\nparam set = 2\nparam derived = base + 2\n"));
}
