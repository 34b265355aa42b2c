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
    ($($folder:literal: [$($name:literal),*]),*) => {
        [$($(BuiltIn {
            name: $name,
            launch_file: include_str!(concat!("../kernels/", $folder, $name, ".toml")),
            ptx: include_str!(concat!("../kernels/", $folder, $name, ".ptx")),
        }),*),*]
    };
}

/// Every built-in kernel: those whose warps wait for each other, and those for validation.
pub const BUILT_IN: [BuiltIn; 20] = built_in!(
    "": ["all-reduce", "halo", "barrier", "scan", "work-stealing"],
    "validation/": [
        "saxpy", "tiled-matmul", "plain-matmul", "tiled-transpose", "tree-sum", "shared-histogram",
        "spmv", "jacobi", "nbody", "bitonic", "softmax", "convolution", "gcd", "compaction",
        "instructions"
    ]
);
