//! Reports as web pages. Each is one file, whose own policy forbids it to load anything.

mod charts;
mod check;
mod figures;
mod runs;

use itertools::Itertools;

pub use check::check_to_html;

use crate::format::{Table, printable};

/// Safe as text, and in an attribute with double quotes.
fn escaped(text: &str) -> String {
    html_escape::encode_double_quoted_attribute(&printable(text)).into_owned()
}

/// Text with its `quoted` names set as code.
fn prose(text: &str) -> String {
    let pieces = text.split('`').map(escaped).collect_vec();
    if pieces.len() % 2 == 0 {
        return pieces.join("`");
    }
    let marked = pieces
        .into_iter()
        .enumerate()
        .map(|(index, piece)| match index % 2 {
            0 => piece,
            _ => format!("<code>{piece}</code>"),
        });
    marked.collect()
}

fn table(table: &Table) -> String {
    let row = |tag: &str, cells: &[String]| {
        let cells = cells.iter().enumerate().map(|(column, cell)| {
            let class = if column < table.labels {
                ""
            } else {
                r#" class="number""#
            };
            format!("<{tag}{class}>{}</{tag}>", escaped(cell))
        });
        format!("<tr>{}</tr>\n", cells.format(""))
    };
    let rows = table.rows[1..].iter().map(|cells| row("td", cells));
    let heading = row("th", &table.rows[0]);
    format!(
        "<div class=\"scrolls\"><table>\n{heading}{}</table></div>\n",
        rows.format("")
    )
}

/// A chart, with the button that saves it.
fn figure(svg: &str) -> String {
    format!("<figure>{svg}<button class=\"save\">Save SVG</button></figure>\n")
}

fn page(title: &str, body: &str, script: &str) -> String {
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}<footer>Made by cohesim {version}.</footer>
<script>
{saving}{script}</script>
</body>
</html>
"#,
        title = escaped(title),
        style = include_str!("page.css"),
        saving = include_str!("saving.js"),
        version = env!("CARGO_PKG_VERSION"),
    )
}
