//! `--sweep`: one phenomenon query with each of several values, and what each finds.

use std::io::{self, Write};

use isotherm_bundles::Registry;
use isotherm_core::Span;
use isotherm_core::query::{JoinQuery, Query};
use isotherm_csv::text_cell;
use isotherm_lab::replay::{Lives, Setup};
use serde_json::{Value, json};

use super::print::Format;
use crate::commands::gateway::duration;
use crate::failure::{Failure, Outcome};

const MAX_VALUES: usize = 100;
const EXAMPLES: &str = "as in 'epsilon=1,2,4,8', 'RADIUS=2m,4m', 'WINDOW=1min,5min', 'STRENGTH=1,2' or 'MIN SENSORS=3,4'";

/// A clause or a parameter of the similarity, and the values to try for it.
#[derive(Clone)]
pub(super) struct Sweep {
    name: String,
    values: Vec<String>,
}

impl Sweep {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (name, values) =
            text.split_once('=').ok_or(format!("write a name, `=` and values, {EXAMPLES}"))?;
        let values = Vec::from_iter(values.split(',').map(|value| value.trim().to_owned()));
        if values.len() > MAX_VALUES {
            return Err(format!("there may be at most {MAX_VALUES} values"));
        }
        Ok(Self { name: name.trim().to_owned(), values })
    }

    /// `query` with each of the values.
    pub(super) fn queries(&self, query: &Query, registry: &Registry) -> Outcome<Vec<JoinQuery>> {
        let Some(query) = query.join().filter(|join| join.detect.is_some()) else {
            return Err(Failure::input("--sweep needs a phenomenon query")
                .with_help("one that has `DETECT PHENOMENA IN ...`"));
        };
        let varied = |value: &String| {
            let bind = |it: JoinQuery| Setup::new(Query::Join(it.clone()), registry).map(|_| it);
            query.varied(&self.name, value).and_then(bind).map_err(|error| {
                let help = error.help.clone().unwrap_or_else(|| format!("write it {EXAMPLES}"));
                Failure::input(format!("--sweep {}={value}: {error}", self.name)).with_help(help)
            })
        };
        self.values.iter().map(varied).collect()
    }

    /// Prints what the value at `index` has found, and before the first a header.
    pub(super) fn print(
        &self,
        index: usize,
        Lives { lengths, sizes }: &Lives,
        format: Format,
    ) -> io::Result<()> {
        const KEYS: [&str; 5] =
            ["phenomena", "median_duration_s", "longest_duration_s", "median_size", "largest_size"];
        let (out, name, value) = (&mut io::stdout().lock(), &self.name, &self.values[index]);
        // Of an even number, the upper of the middle two.
        let [median, longest] =
            [lengths.get(lengths.len() / 2), lengths.last()].map(|it| it.copied());
        let [usual, largest] = [sizes.get(sizes.len() / 2), sizes.last()];
        let seconds = |span: Option<Span>| json!(span.map(Span::secs_f64));
        let figures =
            [json!(sizes.len()), seconds(median), seconds(longest), json!(usual), json!(largest)];
        match format {
            Format::Jsonl => {
                let value = value.parse::<f64>().map_or(json!(value), |number| json!(number));
                let fields = [(&**name, value)].into_iter().chain(KEYS.into_iter().zip(figures));
                writeln!(out, "{}", Value::from_iter(fields))
            }
            Format::Csv => {
                if index == 0 {
                    writeln!(out, "{},{}", text_cell(name), KEYS.join(","))?;
                }
                let figures =
                    figures.map(|it| if it.is_null() { String::new() } else { it.to_string() });
                writeln!(out, "{},{}", text_cell(value), figures.join(","))
            }
            Format::Table => {
                let width = self
                    .values
                    .iter()
                    .chain([name])
                    .map(|it| it.chars().count())
                    .max()
                    .unwrap_or(0);
                if index == 0 {
                    writeln!(
                        out,
                        "{name:width$}  phenomena  median life     longest  median size  largest"
                    )?;
                }
                let [median, longest] = [median, longest]
                    .map(|it| it.map_or("-".to_owned(), |it| duration(it.secs_f64())));
                let [usual, largest] =
                    [usual, largest].map(|it| it.map_or("-".to_owned(), ToString::to_string));
                writeln!(
                    out,
                    "{value:width$}  {:>9}  {median:>11}  {longest:>10}  {usual:>11}  {largest:>7}",
                    sizes.len()
                )
            }
        }
    }
}
