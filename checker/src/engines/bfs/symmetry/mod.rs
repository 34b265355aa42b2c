//! Symmetry reduction: one representative stands for all the states that differ only in names.

pub mod enumeration;
mod permutation_table;
pub mod sorting;
