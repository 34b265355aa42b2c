//! The kernels that ship with cohesim. Their CUDA sources lie beside their PTX in `kernels/`.

/// A built-in kernel with its launch file.
#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    /// Its name as a workload.
    pub name: &'static str,
    /// The text of its launch file.
    pub launch_file: &'static str,
    /// The text of its PTX.
    pub ptx: &'static str,
}

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(BuiltIn {
            name: $name,
            launch_file: include_str!(concat!("../kernels/", $name, ".toml")),
            ptx: include_str!(concat!("../kernels/", $name, ".ptx")),
        }),*]
    };
}

/// Every built-in kernel.
pub const BUILT_IN: [BuiltIn; 5] =
    built_in!("all-reduce", "halo", "barrier", "scan", "work-stealing");
