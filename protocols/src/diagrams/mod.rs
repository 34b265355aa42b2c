//! A protocol as tables and pictures.

mod canvas;
mod graphs;
mod pictures;
mod tables;
