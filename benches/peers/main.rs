//! The release binary, beside what a user would pick instead. `cargo xtask bench` runs this.

mod archive;
mod field;
mod footprint;
mod limits;
mod links;
mod month;
mod mqtt;
mod process;
mod proxy;
mod relay;
mod replay;
mod script;

use anyhow::Result;

type Comparison = fn() -> Result<()>;

const COMPARISONS: [(&str, Comparison); 12] = [
    ("replay", replay::beside_duckdb),
    ("summary", replay::summary),
    ("scale", replay::at_scale),
    ("windows", replay::long_windows),
    ("relay", relay::compare),
    ("script", script::compare),
    ("footprint", footprint::measure),
    ("operators", footprint::with_operators),
    ("limits", limits::try_each),
    ("archive", archive::measure),
    ("month", month::compare),
    ("links", links::measure),
];

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| it != "--bench"));
    if let [role, port] = &arguments[..]
        && role == relay::BARE_LOOP
    {
        return relay::bare_loop(port.parse()?);
    }
    for (name, compare) in COMPARISONS {
        if arguments.is_empty() || arguments.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            compare()?;
        }
    }
    Ok(())
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Prints a figure beside the most that it should be.
fn verdict(what: &str, figure: f64, most: f64) {
    let verdict = if figure <= most { "met" } else { "MISSED" };
    println!("  {what}: {figure:.3} (at most {most:.3}: {verdict})");
}
