//! Data structures that several components use: pools, cache arrays and MSHR files.

pub(crate) mod cache_array;
pub(crate) mod mshr;
pub(crate) mod pool;
pub(crate) mod prefetch;
mod tags;
