//! Draws each scheme's hops against the number of subscriptions, as SVG.

use std::fmt::{self, Display, Formatter};

use super::{Hops, Report};

/// One for each scheme, told apart also by those who see few colours.
const COLOURS: [&str; 6] = ["#d55e00", "#e69f00", "#0072b2", "#56b4e9", "#009e73", "#555555"];
const WIDTH: f64 = 340.0;
const HEIGHT: f64 = 240.0;
const MARGIN: f64 = 60.0;

/// Two panels with logarithmic scales: reading hops and subscription hops.
pub struct Chart<'a>(pub &'a [Report]);

impl Display for Chart<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (width, height) = (2.0 * WIDTH + 3.0 * MARGIN, HEIGHT + 2.0 * MARGIN + 20.0);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">"#
        )?;
        writeln!(f, "<title>Hops against the number of subscriptions</title>")?;
        writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        self.panel(f, MARGIN, "Reading hops", |hops| hops.reading_hops)?;
        self.panel(f, WIDTH + 2.0 * MARGIN, "Subscription hops", |hops| hops.subscription_hops)?;
        let names = self.0.first().into_iter().flat_map(Report::schemes).map(|(name, _)| name);
        for ((name, colour), place) in names.zip(COLOURS).zip(0..) {
            let (x, y) = (MARGIN + 125.0 * f64::from(place), height - 15.0);
            writeln!(
                f,
                r#"<circle cx="{x}" cy="{}" r="5" fill="{colour}"/><text x="{}" y="{y}">{name}</text>"#,
                y - 4.0,
                x + 10.0
            )?;
        }
        writeln!(f, "</svg>")
    }
}

impl Chart<'_> {
    fn panel(
        &self,
        f: &mut Formatter<'_>,
        left: f64,
        title: &str,
        measure: fn(&Hops) -> u64,
    ) -> fmt::Result {
        let counts = self.0.iter().flat_map(Report::schemes).map(|(_, hops)| measure(hops));
        let decades = counts.filter_map(u64::checked_ilog10);
        let (low, high) = (decades.clone().min().unwrap_or(0), decades.max().unwrap_or(0) + 1);
        let most = self.0.iter().map(|report| report.subscriptions).fold(1, usize::max);
        let x = |report: &Report| WIDTH * report.subscriptions as f64 / most as f64;
        let y = |count: f64| HEIGHT * (f64::from(high) - count.log10()) / f64::from(high - low);

        writeln!(f, r#"<g transform="translate({left} {})">"#, MARGIN - 15.0)?;
        writeln!(f, r#"<text y="-18" font-weight="bold">{title}</text>"#)?;
        for decade in low..=high {
            let at = y(10_f64.powf(decade.into()));
            let label = format!(
                "{}{}",
                10_u32.pow(decade % 3),
                ["", "k", "M", "G", "T", "P", "E"][decade as usize / 3]
            );
            writeln!(
                f,
                r#"<path d="M0 {at:.1}h{WIDTH}" stroke="lightgrey"/><text x="-6" y="{:.1}" text-anchor="end">{label}</text>"#,
                at + 4.0
            )?;
        }
        for report in self.0 {
            writeln!(
                f,
                r#"<text x="{:.1}" y="{}" text-anchor="middle">{}</text>"#,
                x(report),
                HEIGHT + 18.0,
                report.subscriptions
            )?;
        }
        writeln!(
            f,
            r#"<text x="{}" y="{}" text-anchor="middle">subscriptions</text>"#,
            WIDTH / 2.0,
            HEIGHT + 36.0
        )?;
        // The first scheme is drawn last, so that no other hides it.
        for (scheme, colour) in COLOURS.iter().enumerate().rev() {
            let counts =
                self.0.iter().map(|report| (x(report), measure(report.schemes()[scheme].1)));
            let points: Vec<_> = counts
                .filter(|&(_, count)| count > 0)
                .map(|(x, count)| format!("{x:.1},{:.1}", y(count as f64)))
                .collect();
            writeln!(
                f,
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
                points.join(" ")
            )?;
        }
        writeln!(f, "</g>")
    }
}
