//! Results as web pages, built with `maud`, which escapes all text by construction.
//!
//! Each page is one file, whose content security policy forbids it to load anything.

mod charts;
mod check;
mod comparison;
mod page;
mod palette;
mod protocol_tables;
mod summary_charts;
mod sweep_charts;
mod workload_charts;

pub use check::check_to_html;
