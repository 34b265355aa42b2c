//! Line charts, with a curve for each run.

use cohesim_text::svg::{Element, Point};
use itertools::Itertools;

use super::canvas::{Canvas, Chart, MARGIN, WIDTH, X_AXIS_HEIGHT, text_width};
use super::colour::{Colour, GREY};
use super::scale::Scale;

const SOLID: &str = "none";
/// Dash patterns tell curves apart in print, and leave a curve in sight where another lies on it.
const DASHES: [&str; 4] = [SOLID, "7 2", "2.5 1.5", "8 2 2 2"];

pub struct Curve<'a> {
    pub name: &'a str,
    pub colour: Colour,
    /// The stretches between the curve's gaps. A stretch of one point is drawn as a dot.
    pub polylines: Vec<Vec<Point>>,
    /// The points that were measured, if they are few enough to be shown.
    pub markers: Vec<Marker>,
}

pub struct Marker {
    pub point: Point,
    /// The ends of its error bar, along the y axis.
    pub interval: Option<[f64; 2]>,
}

pub struct LineChart<'a> {
    pub title: String,
    pub curves: Vec<Curve<'a>>,
}

impl LineChart<'_> {
    /// The x of every point, and the y of every point.
    pub fn coordinates(&self) -> [Vec<f64>; 2] {
        let points = (self.curves.iter()).flat_map(|curve| curve.polylines.iter().flatten());
        let [xs, mut ys] = [0, 1].map(|axis| points.clone().map(|point| point[axis]).collect_vec());
        let markers = self.curves.iter().flat_map(|curve| &curve.markers);
        ys.extend(markers.filter_map(|marker| marker.interval).flatten());
        [xs, ys]
    }

    pub fn draw(&self, x_scale: &Scale, y_scale: &Scale) -> Chart {
        let mut canvas = Canvas::new(&self.title, WIDTH);
        let (background, foreground): (Vec<_>, Vec<_>) =
            self.curves.iter().partition(|it| it.colour == GREY);
        let mut keys = Vec::from_iter(foreground.iter().map(|it| (it.name, it.colour)));
        let mut dashes = Vec::from_iter(DASHES.into_iter().cycle().take(keys.len()));
        keys.extend(background.first().map(|_| ("others", GREY)));
        dashes.push(SOLID);
        canvas.legend(&keys, &dashes);
        canvas.top += 4.0;
        let last_tick = x_scale.ticks.last().map_or(0.0, |it| text_width(&it.1));
        let sides = [76.0, WIDTH - MARGIN - (last_tick / 2.0).max(12.0)];
        let (top, bottom) = (canvas.top, canvas.top + 200.0);
        canvas.y_axis(y_scale, sides, bottom);
        canvas.x_axis(x_scale, sides, bottom);
        let place = |[x, y]: Point| {
            [
                x_scale.position(x, sides),
                y_scale.position(y, [bottom, top]),
            ]
        };
        let position = |&point: &Point| {
            let [x, y] = place(point);
            format!("{x:.1} {y:.1}")
        };
        let commands = |polyline: &Vec<Point>| match &polyline[..] {
            [dot] => format!("M{}m-1 0a1 1 0 0 0 2 0a1 1 0 0 0 -2 0", position(dot)),
            points => format!("M{}", points.iter().map(position).dedup().join("L")),
        };
        let background = background.into_iter().map(|curve| (curve, 1.0, SOLID));
        let foreground = (foreground.into_iter().zip(dashes)).map(|(curve, it)| (curve, 1.8, it));
        for (curve, width, dashes) in background.chain(foreground) {
            let path = Element::path(String::from_iter(curve.polylines.iter().map(commands)))
                .fill("none")
                .stroke(&curve.colour.to_string(), width)
                .set("stroke-dasharray", dashes)
                .set("stroke-linejoin", "round");
            canvas.add(path.tooltip(curve.name));
            for &Marker { point, interval } in &curve.markers {
                let dot = Element::ellipse(place(point), [3.0; 2]).set("fill", curve.colour);
                canvas.add(dot.tooltip(curve.name));
                if let Some(interval) = interval {
                    canvas.error_bar(interval.map(|y| place([point[0], y])), true);
                }
            }
        }
        canvas.finish(bottom + X_AXIS_HEIGHT)
    }
}
