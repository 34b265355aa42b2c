//! The state diagrams and the message dependency graph, in Graphviz's dot and laid out as SVG.
//!
//! The dot needs no escaping: it shows only names, which have letters, digits, dashes and
//! underscores.

use cohesim_text::svg::{Anchor, Element};
use itertools::Itertools;
use layout::gv::{DotParser, GraphBuilder};

use super::canvas::Canvas;
use super::graphs::{self, Dependency};
use crate::ir::Protocol;

const WRITABLE: &str = "#ffcc80";
const READABLE: &str = "#c5e1a5";
const STABLE: &str = "#bbdefb";
const TRANSIENT: &str = "#ffffff";
const INK: &str = "#37474f";
const FAINT: &str = "#90a4ae";
/// The fill of a message, by its network.
const NETWORKS: [&str; 6] = [
    "#bbdefb", "#ffe0b2", "#c8e6c9", "#e1bee7", "#fff9c4", "#cfd8dc",
];

struct Diagram {
    title: String,
    legend: &'static str,
    /// The nodes and edges, in dot.
    statements: Vec<String>,
}

impl Protocol {
    /// One Graphviz graph, with a cluster for each machine's states and one for what waits on what.
    #[doc(hidden)]
    pub fn to_dot(&self) -> String {
        let diagrams = self.diagrams().into_iter().enumerate();
        let clusters = diagrams.map(|(index, Diagram { title, legend, statements })| { let statements = statements.join("\n    ");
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
        let (mut width, mut top, mut body) = (760.0_f64, 0.0, Element::group());
        for diagram in self.diagrams() {
            let (drawing, [wide, high]) = diagram.draw().finish();
            let title = Element::text([20.0, top + 34.0], Anchor::Start, &diagram.title);
            let legend = Element::text([20.0, top + 56.0], Anchor::Start, diagram.legend);
            body.add(title.set("font-size", 20).bold());
            body.add(legend.set("font-size", 13).fill(INK));
            body.add(drawing.set("transform", format!("translate(20 {})", top + 64.0)));
            (width, top) = (width.max(wide + 40.0), top + high + 80.0);
        }
        Element::picture(&self.name, [width, top])
            .set("font-family", "Helvetica, Arial, sans-serif")
            .child(Element::arrowhead("head", INK))
            .child(body)
            .to_file()
    }

    fn diagrams(&self) -> Vec<Diagram> {
        let mut diagrams = (0..self.machines.len())
            .map(|id| self.state_diagram(id))
            .collect_vec();
        diagrams.extend((!self.messages.is_empty()).then(|| self.dependency_diagram()));
        diagrams
    }

    fn state_diagram(&self, id: usize) -> Diagram {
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
            let (from, to) = (edge.source().index(), edge.target().index());
            let events = edge.weight.join("\\n");
            format!(r#"s{id}_{from} -> s{id}_{to} [label="{events}", color="{INK}"];"#)
        });
        Diagram {
            title: format!(
                "{}: {}, per {}",
                self.name,
                machine.name,
                machine.level.name()
            ),
            legend: "Boxes are transient; green is readable and orange writable.",
            statements: nodes.chain(edges).collect(),
        }
    }

    fn dependency_diagram(&self) -> Diagram {
        let nodes = self.messages.iter().enumerate().map(|(index, message)| {
            let network = &self.networks[message.network].name;
            let fill = NETWORKS[message.network % NETWORKS.len()];
            format!(r#"m{index} [label="{}\non {network}", shape=box, style=filled, fillcolor="{fill}"];"#, message.name)
        });
        let graph = graphs::dependencies(self);
        let edges = graph.raw_edges().iter().map(|edge| {
            let style = match edge.weight {
                Dependency::Held(_) => "color=\"#c62828\", penwidth=2, label=\"until\"".to_owned(),
                Dependency::Unsent => format!("color=\"{FAINT}\", style=dashed"),
            };
            let (from, to) = (edge.source().index(), edge.target().index());
            format!("m{from} -> m{to} [{style}];")
        });
        Diagram {
            title: format!("{}: which message waits on which", self.name),
            legend: "Red: it is held until the other arrives. Dashed: it is sent when the other is taken.",
            statements: nodes.chain(edges).collect(),
        }
    }
}

impl Diagram {
    fn draw(&self) -> Canvas {
        let dot = format!("digraph {{ {} }}", self.statements.join("\n"));
        let (mut builder, mut canvas) = (GraphBuilder::new(), Canvas::default());
        if let Ok(graph) = DotParser::new(&dot).process() {
            builder.visit_graph(&graph);
            builder.get().do_it(false, false, false, &mut canvas);
        }
        canvas
    }
}
