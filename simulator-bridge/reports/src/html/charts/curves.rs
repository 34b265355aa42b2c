//! Charts with a line for each run.

use itertools::Itertools;

use super::{Canvas, GREY, MARGIN, Scale, WIDTH};
use crate::html::escaped;

/// So that lines differ in print too, and one that lies on another leaves it in sight.
const DASHES: [&str; 4] = ["none", "7 2", "2.5 1.5", "8 2 2 2"];

pub struct Curve<'a> {
    pub name: &'a str,
    /// A grey one is in the background, and has no key of its own.
    pub colour: &'static str,
    /// Pieces of line. One of a single point is a dot.
    pub pieces: Vec<Vec<[f64; 2]>>,
}

pub struct Plot<'a> {
    pub title: String,
    pub curves: Vec<Curve<'a>>,
}

impl Plot<'_> {
    /// Every point's x or y.
    pub fn values(&self, axis: usize) -> impl Iterator<Item = f64> {
        let points = self.curves.iter().flat_map(|it| it.pieces.iter().flatten());
        points.map(move |point| point[axis])
    }

    pub fn draw(&self, across: &Scale, up: &Scale) -> String {
        let mut canvas = Canvas::new(&self.title, WIDTH);
        let (faint, strong): (Vec<_>, Vec<_>) =
            self.curves.iter().partition(|it| it.colour == GREY);
        let keys = strong.iter().map(|it| (it.name, it.colour));
        let keys = keys.chain(faint.first().map(|_| ("others", GREY)));
        let dashes = DASHES
            .into_iter()
            .cycle()
            .take(strong.len())
            .chain([DASHES[0]]);
        canvas.legend(&keys.collect_vec(), &dashes.collect_vec());
        canvas.bottom += 4.0;
        let sides @ [left, right] = [76.0, WIDTH - MARGIN - 12.0];
        let (top, foot) = (canvas.bottom, canvas.bottom + 200.0);
        canvas.y_axis(up, sides, foot);
        canvas.x_axis(across, sides, foot);
        let place = |&[x, y]: &[f64; 2]| {
            let x = left + across.share(x) * (right - left);
            format!("{x:.1} {:.1}", foot - up.share(y) * (foot - top))
        };
        let faint = faint.into_iter().map(|it| (it, 1.0, DASHES[0]));
        let strong = strong.into_iter().zip(DASHES.into_iter().cycle());
        for (curve, width, dashes) in faint.chain(strong.map(|(it, dashes)| (it, 1.8, dashes))) {
            let piece = |points: &Vec<[f64; 2]>| match &points[..] {
                [point] => format!("M{}m-1 0a1 1 0 0 0 2 0a1 1 0 0 0 -2 0", place(point)),
                _ => format!("M{}", points.iter().map(place).dedup().format("L")),
            };
            canvas.add(format_args!(
                r#"<path d="{}" fill="none" stroke="{}" stroke-width="{width}" stroke-dasharray="{dashes}" stroke-linejoin="round"><title>{}</title></path>"#,
                curve.pieces.iter().map(piece).format(""),
                curve.colour,
                escaped(curve.name)
            ));
        }
        canvas.finish(foot + 46.0)
    }
}
