//! Results as web pages, built with `maud`, which escapes all text by construction.
//!
//! Each page is one file, whose content security policy forbids it to load anything.

mod charts;
mod check;
mod comparison;
mod comparison_charts;
mod page;

pub use check::check_to_html;
