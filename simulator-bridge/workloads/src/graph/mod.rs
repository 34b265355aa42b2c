//! Graphs, and the readers of their file formats.

mod csr;
mod edge_list;
mod file;
mod matrix_market;
mod syntax;

pub(crate) use csr::Graph;
pub(crate) use edge_list::{
    is_edge_list_header, is_plain_edge, starts_with_vertex_titles, starts_with_vertices,
};
pub(crate) use file::{EDGE_LIST_EXTENSIONS, GraphFile, MATRIX_EXTENSIONS};
pub(crate) use syntax::is_comment;
