//! Data structures that several components use: pools, cache arrays, MSHR files and their memory.

pub(crate) mod cache_array;
pub(crate) mod huge_pages;
pub(crate) mod keyed_pool;
pub(crate) mod mshr;
pub(crate) mod pool;
pub(crate) mod prefetch;
pub(crate) mod table;
