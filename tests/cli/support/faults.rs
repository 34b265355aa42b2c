//! Faults that tests plant in built-in protocols.

/// This edit and the next two are for `msi`.
pub const STALE_MEMORY: [&str; 2] = ["memory = d; goto S(sharers)", "goto S(sharers)"];
pub const NO_ACK: [&str; 2] = ["send InvAck to who; goto I }", "goto I }"];
pub const STALE_COPY: [&str; 2] = [
    "S on Inv(who) { send InvAck to who; goto I",
    "S on Inv(who) { send InvAck to who",
];

/// The path of an edited built-in protocol.
pub fn edited(folder: &tempfile::TempDir, name: &str, edits: &[[&str; 2]]) -> String {
    let source = crate::text(&["export", name, "--to", "source"], 0);
    let source = edits.iter().fold(source, |source, [old, new]| {
        assert!(source.contains(old), "{old}");
        source.replace(old, new)
    });
    let path = folder.path().join("mine.coh");
    std::fs::write(&path, source).unwrap();
    path.to_str().unwrap().to_owned()
}
