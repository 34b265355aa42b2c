//! Rebuilds the embedded library when one of its files is added, changed or removed.

fn main() {
    for folder in [
        "protocols",
        "yardsticks",
        "systems",
        "measurements",
        "litmus",
        "macros",
        "transactions",
    ] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
