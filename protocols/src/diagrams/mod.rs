//! A protocol as transition tables, state diagrams and a graph of message dependencies.

mod canvas;
mod graphs;
mod graphviz;
pub(crate) mod tables;
