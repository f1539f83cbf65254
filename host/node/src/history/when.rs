//! Times as people ask for them: `-12h`, `yesterday 18:00`, or ISO 8601.

use std::ops::Range;

use isotherm_core::text::quoted;
use isotherm_core::{Span, Time};
use jiff::{Timestamp, civil};

use crate::api::{Problem, ProblemKind};
use crate::manifest::Zone;

/// What times are counted from.
#[derive(Clone, Debug)]
pub struct Calendar {
    /// The gateway's clock.
    pub now: Time,
    /// The zone of times that name none.
    pub zone: Zone,
}

impl Calendar {
    /// From `from` up to but not including `to`. An end that is not given is open.
    pub fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Range<Time>, Problem> {
        let end = |name, text: Option<&str>, open| {
            text.map_or(Some(open), |text| self.time(text)).ok_or_else(|| {
                let text = quoted(text.unwrap_or_default());
                invalid(format!("`{name}` is {text}, which is no time, or not just one")).with_help(
                    "write it like 2025-01-31T14:30, -12h or 'yesterday 18:00'; \
                     for an hour that the clocks repeat, add the offset",
                )
            })
        };
        let (from, to) = (end("from", from, Time::MIN)?, end("to", to, Time::MAX)?);
        if from > to {
            return Err(invalid(format!("`from` is {from}, which is after `to`, {to}"))
                .with_help("give the earlier time as `from`"));
        }
        Ok(from..to)
    }

    fn time(&self, text: &str) -> Option<Time> {
        let words = text.trim().to_ascii_lowercase();
        let ago = words.trim_start_matches("now").strip_prefix('-').or(words.strip_suffix(" ago"));
        if let Some(ago) = ago {
            return Some(self.now - ago.parse::<Span>().ok()?);
        }
        let today = Timestamp::from_microsecond(self.now.micros())
            .ok()?
            .to_zoned_datetime(self.zone.0.clone());
        match words.split_once(' ').unwrap_or((&words, "")) {
            ("now", "") => Some(self.now),
            ("today", clock) => self.on(today.date(), clock),
            ("yesterday", clock) => self.on(today.date().yesterday().ok()?, clock),
            // A lone year would be taken for the first seconds of 1970.
            (number, "") if number.len() < 9 && number.parse::<f64>().is_ok() => None,
            (clock, "") if !clock.contains('-') && clock.contains(':') => {
                self.on(today.date(), clock)
            }
            _ => {
                let timezone = Some(self.zone.0.clone());
                isotherm_csv::read_time(
                    text,
                    &isotherm_csv::Options { timezone, ..Default::default() },
                )
            }
        }
    }

    fn on(&self, date: civil::Date, clock: &str) -> Option<Time> {
        let local = match clock.trim() {
            // A day begins even where the clocks skip midnight.
            "" => {
                return Some(date.to_zoned_datetime(self.zone.0.clone()).ok()?.timestamp().into());
            }
            clock if clock.find(':') == Some(1) => {
                date.to_datetime(format!("0{clock}").parse().ok()?)
            }
            clock => date.to_datetime(clock.parse().ok()?),
        };
        Some(self.zone.0.to_ambiguous_timestamp(local).unambiguous().ok()?.into())
    }
}

fn invalid(message: String) -> Problem {
    Problem::new(ProblemKind::Invalid, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Just after midnight in Paris, the day after its clocks went back.
    fn calendar() -> Calendar {
        Calendar {
            now: "2025-10-26T23:30:00Z".parse().unwrap(),
            zone: "Europe/Paris".parse().unwrap(),
        }
    }

    #[test]
    fn times_are_read_in_the_gateway_s_zone_and_by_its_clock() {
        for (text, meant) in [
            ("now", "2025-10-26T23:30:00Z"),
            ("-12h", "2025-10-26T11:30:00Z"),
            ("now-90min", "2025-10-26T22:00:00Z"),
            ("2 days ago", "2025-10-24T23:30:00Z"),
            ("today", "2025-10-26T23:00:00Z"),
            ("0:15", "2025-10-26T23:15:00Z"),
            ("yesterday", "2025-10-25T22:00:00Z"),
            ("Yesterday 18:00", "2025-10-26T17:00:00Z"),
            ("2025-07-01", "2025-06-30T22:00:00Z"),
            ("2025-07-01 12:00", "2025-07-01T10:00:00Z"),
            ("2025-07-01T12:00:00.000001Z", "2025-07-01T12:00:00.000001Z"),
            ("1751371200000", "2025-07-01T12:00:00Z"),
        ] {
            assert_eq!(
                calendar().time(text).map(|it| it.to_string()).as_deref(),
                Some(meant),
                "{text}"
            );
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for text in ["", "12h", "-12", "2025", "yesterday 02:30", "yesterday evening", "03/04/2025"]
        {
            assert_eq!(calendar().time(text), None, "{text}");
        }
        let backwards = calendar().range(Some("today"), Some("yesterday")).unwrap_err();
        assert!(backwards.message.contains("after `to`"), "{backwards}");
    }
}
