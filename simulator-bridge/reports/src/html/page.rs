//! The frame of every page, and the elements that pages share.

use cohesim_text::name::printable;
use cohesim_text::table::Table;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn table(table: &Table) -> Markup {
    let class = |column| (column >= table.labels).then_some("number");
    html! {
        .scrolls { table {
            @for (index, row) in table.rows.iter().enumerate() {
                tr {
                    @for (column, cell) in row.iter().enumerate() {
                        @if index == 0 {
                            th class=[class(column)] { (cell) }
                        } @else {
                            td class=[class(column)] { (cell) }
                        }
                    }
                }
            }
        } }
    }
}

/// A chart, with the button that saves it.
pub fn figure(svg: &dyn Render) -> Markup {
    html! { figure { (svg) button.save { "Save SVG" } } }
}

/// A whole page, which runs `script` after the script that saves charts.
pub fn page(title: &str, body: Markup, script: &'static str) -> String {
    // Escaping leaves control characters alone, and users' names may have some.
    let body = PreEscaped(body.0.lines().map(printable).join("\n"));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(title)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (printable(title)) }
                (body)
                footer { "Made by cohesim " (env!("CARGO_PKG_VERSION")) "." }
                script { (PreEscaped(include_str!("saving.js"))) (PreEscaped(script)) }
            }
        }
    };
    page.0 + "\n"
}
