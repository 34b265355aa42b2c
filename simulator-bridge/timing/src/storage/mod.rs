//! Data structures that several components use: object pools and set-associative arrays.

pub(crate) mod cache_array;
pub(crate) mod pool;
pub(crate) mod prefetch;
