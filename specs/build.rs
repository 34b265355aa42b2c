//! Rebuilds the embedded library when one of its files changes.

fn main() {
    for folder in ["protocols", "systems", "litmus", "macros", "transactions"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
