//! Tells apart, by the order of the rows, the two passes through the hour when clocks go back.

use foldhash::HashMap;
use isotherm_core::{QuantityId, SensorId, Span, Time};

use crate::Problem;
use crate::times::Moment;

/// The rows that follow one clock: those of a sensor and a quantity, as far as rows name them.
pub(crate) type Series = (Option<SensorId>, Option<QuantityId>);

#[derive(Default)]
pub(crate) struct Folds {
    /// The latest row whose time was not in doubt, and its line.
    anchor: Option<(Time, u64)>,
    /// Each series' latest doubtful time, and the line of the anchor before it.
    latest: HashMap<Series, (Time, Option<u64>)>,
    first_line: Option<u64>,
}

impl Folds {
    #[inline]
    pub(crate) fn resolve(
        &mut self,
        moment: Moment,
        series: Series,
        line: u64,
    ) -> Result<Time, Problem> {
        match moment {
            Moment::At(time) => {
                self.anchor = Some((time, line));
                Ok(time)
            }
            Moment::Twice(first, second) => self.choose(first, second, series, line),
        }
    }

    #[cold]
    fn choose(
        &mut self,
        first: Time,
        second: Time,
        series: Series,
        line: u64,
    ) -> Result<Time, Problem> {
        let day = Span::from_secs(86_400);
        let newest_first = self.anchor.is_some_and(|(anchor, _)| anchor > second);
        let anchor_line = self.anchor.map(|(_, line)| line);
        let in_this_fold = |(time, _): &&(Time, _)| (first - day..first + day).contains(time);
        let chosen = match self.latest.get(&series).filter(in_this_fold) {
            None => Some(if newest_first { second } else { first }),
            Some(&(_, visit)) if visit != anchor_line => None,
            Some(&(last, _)) if newest_first => {
                [second, first].into_iter().find(|&time| time < last)
            }
            Some(&(last, _)) => [first, second].into_iter().find(|&time| time > last),
        };
        let time = chosen.ok_or_else(|| {
            let message = "this time came twice when the clocks went back, and the rows are not \
                           in an order that tells which is meant; add an offset such as +01:00 \
                           to these times, or give a fixed one with --timezone";
            Problem::at(line, message)
        })?;
        self.latest.insert(series, (time, anchor_line));
        self.first_line.get_or_insert(line);
        Ok(time)
    }

    pub(crate) fn notice(&self) -> Option<String> {
        self.first_line.map(|line| {
            format!("line {line}: the clocks went back here, so row order decided the hour")
        })
    }
}
