//! The state diagrams and the graph of waiting, in dot and in SVG. They show only names, which are
//! made of letters, digits and underscores.

use itertools::Itertools;

use layout::gv::{DotParser, GraphBuilder};

use super::canvas::Canvas;
use super::graphs::{self, Wait};
use crate::ir::Protocol;

const WRITABLE: &str = "#ffcc80";
const READABLE: &str = "#c5e1a5";
const STABLE: &str = "#bbdefb";
const TRANSIENT: &str = "#ffffff";
const INK: &str = "#37474f";
const FAINT: &str = "#90a4ae";
/// For messages, by network.
const NETWORKS: [&str; 6] = [
    "#bbdefb", "#ffe0b2", "#c8e6c9", "#e1bee7", "#fff9c4", "#cfd8dc",
];

/// One graph.
struct Picture {
    title: String,
    legend: String,
    /// Its nodes and edges, in dot.
    statements: Vec<String>,
}

impl Protocol {
    /// One Graphviz graph, with a cluster for each machine's states and one for what waits on what.
    #[doc(hidden)]
    pub fn to_dot(&self) -> String {
        let clusters = self.pictures().into_iter().enumerate().map(|(index, picture)| {
            let (title, legend, statements) = (picture.title, picture.legend, picture.statements.join("\n    "));
            format!("  subgraph cluster_{index} {{\n    label=\"{title}\\n{legend}\";\n    {statements}\n  }}\n")
        });
        let fonts =
            ["graph", "node", "edge"].map(|part| format!("  {part} [fontname=\"Helvetica\"];\n"));
        format!(
            "digraph \"{}\" {{\n{}{}}}\n",
            self.name,
            fonts.concat(),
            clusters.format("")
        )
    }

    /// The graphs of [`Protocol::to_dot`], laid out one below another.
    #[doc(hidden)]
    pub fn to_svg(&self) -> String {
        let (mut width, mut top, mut body) = (760.0_f64, 0.0, String::new());
        for picture in self.pictures() {
            let (drawing, [wide, high]) = picture.draw().unwrap_or_default();
            body += &format!(
                r#"<g transform="translate(20 {top})">
<text y="34" font-size="20" font-weight="bold">{}</text>
<text y="56" font-size="13" fill="{INK}">{}</text>
<g transform="translate(0 64)">{drawing}</g>
</g>
"#,
                picture.title, picture.legend
            );
            (width, top) = (width.max(wide + 40.0), top + high + 80.0);
        }
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{top:.0}" viewBox="0 0 {width:.0} {top:.0}" font-family="Helvetica, Arial, sans-serif">
<title>{}</title>
<marker id="head" markerWidth="10" markerHeight="8" refX="10" refY="4" orient="auto" markerUnits="userSpaceOnUse"><path d="M0 0L10 4L0 8z" fill="{INK}"/></marker>
<marker id="tail" markerWidth="10" markerHeight="8" refY="4" orient="auto" markerUnits="userSpaceOnUse"><path d="M10 0L0 4L10 8z" fill="{INK}"/></marker>
<rect width="100%" height="100%" fill="white"/>
{body}</svg>
"#,
            self.name
        )
    }

    fn pictures(&self) -> Vec<Picture> {
        let mut pictures = (0..self.machines.len())
            .map(|id| self.state_diagram(id))
            .collect_vec();
        pictures.extend((!self.messages.is_empty()).then(|| self.wait_graph()));
        pictures
    }

    fn state_diagram(&self, id: usize) -> Picture {
        let machine = &self.machines[id];
        let nodes = machine.states.iter().enumerate().map(|(index, state)| {
            let fills = [
                (state.writable, WRITABLE),
                (state.readable, READABLE),
                (state.transient, TRANSIENT),
            ];
            let fill = fills
                .into_iter()
                .find(|fill| fill.0)
                .map_or(STABLE, |fill| fill.1);
            let shape = if state.transient { "box" } else { "ellipse" };
            format!(
                r#"s{id}_{index} [label="{}", shape={shape}, style=filled, fillcolor="{fill}"];"#,
                state.name
            )
        });
        let graph = graphs::transitions(self, machine);
        let edges = graph.raw_edges().iter().map(|edge| {
            let (from, to, events) = (
                edge.source().index(),
                edge.target().index(),
                edge.weight.join("\\n"),
            );
            format!(r#"s{id}_{from} -> s{id}_{to} [label="{events}", color="{INK}"];"#)
        });
        Picture {
            title: format!(
                "{}: {}, per {}",
                self.name,
                machine.name,
                machine.level.name()
            ),
            legend: "Boxes are transient; green is readable and orange writable.".to_owned(),
            statements: nodes.chain(edges).collect(),
        }
    }

    fn wait_graph(&self) -> Picture {
        let nodes = self.messages.iter().enumerate().map(|(index, message)| {
            let (network, fill) = (&self.networks[message.network].name, NETWORKS[message.network % NETWORKS.len()]);
            format!(r#"m{index} [label="{}\non {network}", shape=box, style=filled, fillcolor="{fill}"];"#, message.name)
        });
        let graph = graphs::waits(self);
        let edges = graph.raw_edges().iter().map(|edge| {
            let style = match edge.weight.wait {
                Wait::Held => "color=\"#c62828\", penwidth=2, label=\"until\"".to_owned(),
                Wait::Unsent => format!("color=\"{FAINT}\", style=dashed"),
            };
            format!(
                "m{} -> m{} [{style}];",
                edge.source().index(),
                edge.target().index()
            )
        });
        Picture {
            title: format!("{}: which message waits on which", self.name),
            legend: "Red: it is held until the other arrives. Dashed: it is sent when the other is taken.".to_owned(),
            statements: nodes.chain(edges).collect(),
        }
    }
}

impl Picture {
    /// The elements of its drawing, with their width and height.
    fn draw(&self) -> Option<(String, [f64; 2])> {
        let dot = format!("digraph {{ {} }}", self.statements.join("\n"));
        let mut builder = GraphBuilder::new();
        builder.visit_graph(&DotParser::new(&dot).process().ok()?);
        let mut canvas = Canvas::default();
        builder.get().do_it(false, false, false, &mut canvas);
        Some(canvas.finish())
    }
}
