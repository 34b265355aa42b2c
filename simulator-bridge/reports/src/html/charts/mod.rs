//! Charts in SVG. Each stands alone, with no style sheet, so that it can be saved for a paper.

pub mod bars;
mod canvas;
pub mod colour;
pub mod curves;
pub mod grid;
pub mod scale;

pub use canvas::Chart;
