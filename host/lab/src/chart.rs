//! Draws a simulator's curves as SVG.

use std::fmt::{self, Display, Formatter};

/// One for each line, told apart also by those who see few colours.
const COLOURS: [&str; 8] =
    ["#d55e00", "#0072b2", "#009e73", "#e69f00", "#56b4e9", "#cc79a7", "#999999", "#000000"];
const WIDTH: f64 = 340.0;
const HEIGHT: f64 = 240.0;
const MARGIN: f64 = 60.0;
const NAMES_IN_A_ROW: usize = 4;

/// Panels side by side, with one legend.
pub struct Chart {
    /// For those who cannot see it.
    pub title: &'static str,
    /// What the first line of each panel is, and the second, and so on.
    pub names: Vec<&'static str>,
    /// From left to right.
    pub panels: Vec<Panel>,
}

/// Some lines on the same axes.
pub struct Panel {
    /// What goes up.
    pub title: String,
    /// What goes across.
    pub across: &'static str,
    /// Whether it goes up by powers of ten. The values must then be positive.
    pub is_logarithmic: bool,
    /// The points of each, none of them negative.
    pub lines: Vec<Vec<(f64, f64)>>,
}

impl Display for Chart {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.panels.len() as f64 * (WIDTH + MARGIN) + MARGIN;
        let legend = HEIGHT + 2.0 * MARGIN - 10.0;
        let height = legend + 20.0 * self.names.len().div_ceil(NAMES_IN_A_ROW) as f64;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">"#
        )?;
        writeln!(
            f,
            r#"<title>{}</title><rect width="100%" height="100%" fill="white"/>"#,
            self.title
        )?;
        for (panel, place) in self.panels.iter().zip(0..) {
            let left = MARGIN + (WIDTH + MARGIN) * f64::from(place);
            writeln!(f, r#"<g transform="translate({left} {})">{panel}</g>"#, MARGIN - 15.0)?;
        }
        for (place, (name, colour)) in self.names.iter().zip(COLOURS).enumerate() {
            let x = MARGIN + 190.0 * (place % NAMES_IN_A_ROW) as f64;
            let y = legend + 20.0 * (place / NAMES_IN_A_ROW) as f64;
            writeln!(
                f,
                r#"<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/><text x="{x}" y="{y}" dx="10" dy="4">{name}</text>"#
            )?;
        }
        writeln!(f, "</svg>")
    }
}

/// Round steps from 0 to `most` or just past it.
fn steps(most: f64) -> Vec<f64> {
    let most = most.max(1.0);
    let unit = 10_f64.powi(most.log10().ceil() as i32 - 1);
    let step = [0.5, 1.0, 2.0].map(|it| it * unit).into_iter().find(|it| most <= 5.0 * it);
    let step = step.unwrap_or(most);
    (0..=(most / step).ceil() as u32).map(|count| f64::from(count) * step).collect()
}

fn label(value: f64) -> String {
    let thousands = (value.max(1.0).log10() as usize / 3).min(4);
    let short = value / 1000_f64.powi(thousands as i32);
    format!("{}{}", (short * 100.0).round() / 100.0, ["", "k", "M", "G", "T"][thousands])
}

impl Display for Panel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let points = || self.lines.iter().flatten();
        let across = steps(points().map(|point| point.0).fold(0.0, f64::max));
        let decades = || points().map(|point| point.1.log10().floor() as i32);
        let up = match self.is_logarithmic {
            true => (decades().min().unwrap_or(0)..=decades().max().unwrap_or(0) + 1)
                .map(|decade| 10_f64.powi(decade))
                .collect(),
            false => steps(points().map(|point| point.1).fold(0.0, f64::max)),
        };
        let scaled = |value: f64| if self.is_logarithmic { value.log10() } else { value };
        let (low, high) = (scaled(up[0]), scaled(up[up.len() - 1]));
        let x = |value: f64| WIDTH * value / across[across.len() - 1];
        let y = |value: f64| HEIGHT * (high - scaled(value)) / (high - low);

        writeln!(f, r#"<text y="-18" font-weight="bold">{}</text>"#, self.title)?;
        for (at, text) in up.iter().map(|&value| (y(value), label(value))) {
            writeln!(
                f,
                r#"<path d="M0 {at:.1}h{WIDTH}" stroke="lightgrey"/><text x="-6" y="{at:.1}" dy="4" text-anchor="end">{text}</text>"#
            )?;
        }
        let below = across.iter().map(|&value| (x(value), 18, label(value)));
        for (at, down, text) in below.chain([(WIDTH / 2.0, 36, self.across.to_owned())]) {
            writeln!(
                f,
                r#"<text x="{at:.1}" y="{HEIGHT}" dy="{down}" text-anchor="middle">{text}</text>"#
            )?;
        }
        // The first line is drawn last, so that no other hides it.
        for (line, colour) in self.lines.iter().zip(COLOURS).rev() {
            let points =
                Vec::from_iter(line.iter().map(|it| format!("{:.1},{:.1}", x(it.0), y(it.1))));
            let points = points.join(" ");
            writeln!(
                f,
                r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>"#
            )?;
        }
        Ok(())
    }
}
