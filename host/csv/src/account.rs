//! Tells the user how the files were understood, and what is in doubt.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use isotherm_core::Directory;
use isotherm_core::text::{listed, quoted, visible};

use crate::kind::misfits;
use crate::options::{Flag, Options};

/// The most warnings, and the most ways of finding one thing, that are told.
const MAX_TOLD: usize = 8;
/// More sensors than this are numbered, not named for what they measure.
const MAX_CHECKED: usize = 2000;

/// Grows with each file, and says each thing once.
#[derive(Default)]
pub(crate) struct Account {
    times: BTreeSet<String>,
    sensor_columns: BTreeSet<String>,
    /// By how they got their names.
    sensors: BTreeMap<&'static str, BTreeSet<String>>,
    /// The columns that a flag gave each of these quantities.
    origins: BTreeMap<String, BTreeSet<String>>,
    /// For each wanted quantity that some header lacks, a column that may hold it.
    lacking: BTreeMap<String, Option<(usize, String)>>,
    used: Vec<Flag>,
    warnings: Vec<String>,
    /// What stands before a warning: the file in hand, if there are several.
    pub(crate) prefix: String,
}

impl Account {
    pub(crate) fn times(&mut self, description: String) {
        self.times.insert(description);
    }

    pub(crate) fn sensors_in(&mut self, column: &str) {
        self.sensor_columns.insert(format!("in column {column}"));
    }

    pub(crate) fn sensor(&mut self, name: &str, how: &'static str) {
        self.sensors.entry(how).or_default().insert(name.to_owned());
    }

    pub(crate) fn quantity_from(&mut self, quantity: &str, column: &str) {
        self.origins.entry(quantity.to_owned()).or_default().insert(column.to_owned());
    }

    pub(crate) fn lacks(&mut self, quantity: &str, likely: Option<(usize, String)>) {
        self.lacking.entry(quantity.to_owned()).or_insert(likely);
    }

    pub(crate) fn used(&mut self, flag: Flag) {
        if !self.used.contains(&flag) {
            self.used.push(flag);
        }
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warnings.push(format!("{}{warning}", self.prefix));
    }

    /// Home Assistant has a sensor for each quantity, and only its name tells which.
    fn check_sensors(&mut self, options: &Options, directory: &Directory) {
        let applies = self.used.contains(&Flag::Quantity) && !self.sensor_columns.is_empty();
        let Some(quantity) = options.quantity.as_deref().filter(|_| applies) else { return };
        let names = directory.sensors().map(|sensor| (directory.name(sensor), None));
        let odd = misfits(quantity, names.take(MAX_CHECKED));
        if !odd.is_empty() {
            let (odd, quantity) = (listed(&odd), quoted(quantity));
            self.warn(format!(
                "--quantity reads {odd} as {quantity} too, though the names show other quantities"
            ));
        }
    }

    /// Two lines, and one for each warning. `quantities` are those that the files have.
    pub(crate) fn tell(
        mut self,
        files: usize,
        quantities: &[String],
        options: &Options,
        directory: &Directory,
    ) -> String {
        self.check_sensors(options, directory);
        let named = |(how, names): (_, &BTreeSet<String>)| {
            format!("{} ({how})", listed(&Vec::from_iter(names)))
        };
        let sensors = self.sensor_columns.iter().cloned().chain(self.sensors.iter().map(named));
        let origin = |name: &String| {
            let columns = Vec::from_iter(self.origins.get(name).into_iter().flatten());
            match columns[..] {
                [] => quoted(name).to_string(),
                [only] => format!("{} from {only}", quoted(name)),
                [first, ..] => {
                    format!("{} from {first} and {} more", quoted(name), columns.len() - 1)
                }
            }
        };
        let mut text = if files > 1 { format!("{files} files; ") } else { String::new() };
        let times = some_of(self.times.iter().cloned(), ", or ");
        let (sensors, all) =
            (some_of(sensors, ", and "), some_of(quantities.iter().map(origin), ", "));
        writeln!(text, "times: {times}\nsensors: {sensors}; quantities: {all}").ok();

        let hints = self.lacking.iter().filter(|(name, _)| !quantities.contains(name));
        let hints =
            hints.map(|(name, likely)| hint(name, likely.as_ref(), self.sensor_columns.is_empty()));
        let more = self.warnings.len().saturating_sub(MAX_TOLD);
        let more = (more > 0).then(|| format!("and {more} more"));
        let warnings = self.warnings.iter().take(MAX_TOLD).cloned().chain(more);
        for warning in warnings.chain(Flag::idle(options, &self.used)).chain(hints) {
            writeln!(text, "warning: {warning}").ok();
        }
        text
    }
}

fn hint(quantity: &str, likely: Option<&(usize, String)>, may_be_wide: bool) -> String {
    let (name, quantity) = (quoted(quantity), visible(quantity));
    let (which, header) = likely.map_or(("a column", "HEADER".to_owned()), |(column, shown)| {
        (shown, format!("#{}", column + 1))
    });
    let wide = match may_be_wide && likely.is_none() {
        true => format!(", or --quantity {quantity} if each column is a sensor of it"),
        false => String::new(),
    };
    format!(
        "no column is headed {name}; if {which} holds it, pass --column '{header}={quantity}'{wide}"
    )
}

fn some_of(all: impl Iterator<Item = String>, between: &str) -> String {
    let all = Vec::from_iter(all);
    match all.len() {
        0 => "none".to_owned(),
        1..=MAX_TOLD => all.join(between),
        count => format!("{} and {} more", all[..MAX_TOLD].join(between), count - MAX_TOLD),
    }
}
