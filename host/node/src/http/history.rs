//! The routes that read the past, and the one that adds to it.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, header};
use axum::response::Response;
use isotherm_core::Time;
use isotherm_core::text::quoted;

use super::body;
use super::refusal::Refusal;
use super::routes::Api;
use super::worker::{Pipe, gone, work};
use crate::api::{Problem, ProblemKind};
use crate::history::text::{self, Format};
use crate::history::{
    Gaps, History, LineKind, MAX_IMPORT_BYTES, MAX_POINTS, Replayer, Wanted, packed,
};

const DEFAULT_POINTS: u32 = 1000;

type Pairs = Query<Vec<(String, String)>>;

/// A route's parameters. `sensor` and `quantity` may be given several times.
struct Parameters(Vec<(String, String)>);

impl Parameters {
    /// Refuses any but the usual ones and those in `more`.
    fn new(Query(pairs): Pairs, more: &[&str]) -> Result<Self, Problem> {
        let known = [&["from", "to", "timezone", "format"], more].concat();
        match pairs.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            None => Ok(Self(pairs)),
            Some((name, _)) => Err(invalid(format!("this route takes no {}", quoted(name)))
                .with_help(format!("it takes `{}`", known.join("`, `")))),
        }
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn one(&self, name: &str) -> Option<&str> {
        self.all(name).last()
    }

    fn format(&self) -> Result<Format, Problem> {
        match self.one("format") {
            None | Some("jsonl" | "json") => Ok(Format::Jsonl),
            Some("csv") => Ok(Format::Csv),
            Some(other) => Err(invalid(format!("there is no format {}", quoted(other)))
                .with_help("ask for `jsonl` or `csv`")),
        }
    }

    /// Also gives `history` the zone that is asked for.
    fn times(&self, history: &mut History) -> Result<Range<Time>, Problem> {
        if let Some(name) = self.one("timezone") {
            let unknown =
                |help| invalid(format!("there is no zone {}", quoted(name))).with_help(help);
            history.calendar.zone = name.parse().map_err(unknown)?;
        }
        history.calendar.range(self.one("from"), self.one("to"))
    }

    fn wanted(&self, history: &mut History) -> Result<Wanted, Problem> {
        Ok(Wanted {
            times: self.times(history)?,
            sensors: self.all("sensor").map(str::to_owned).collect(),
            quantities: self.all("quantity").map(str::to_owned).collect(),
            used_by: self.one("used_by").map(str::to_owned),
        })
    }
}

/// Answers with what `write` writes, and then with a line for each gap.
async fn as_text(
    api: Api,
    asked: Parameters,
    write: impl FnOnce(History, Parameters, Format, &mut Pipe) -> Result<Gaps, Problem> + Send + 'static,
) -> Result<Response, Problem> {
    let format = asked.format()?;
    let media_type = match format {
        Format::Jsonl => "application/x-ndjson",
        Format::Csv => "text/csv; charset=utf-8",
    };
    work(&api, media_type, move |history, out| {
        let gaps = write(history, asked, format, out)?;
        text::write_gaps(&gaps, format, out).map_err(gone)
    })
    .await
}

pub(super) async fn readings(api: Api, pairs: Pairs) -> Result<Response, Problem> {
    let asked = Parameters::new(pairs, &["sensor", "quantity", "used_by"])?;
    if asked.one("format") == Some("packed") {
        return work(&api, packed::MEDIA_TYPE, move |mut history, out| {
            let wanted = asked.wanted(&mut history)?;
            packed::write(&mut *history.readings(&wanted)?, out)
        })
        .await;
    }
    as_text(api, asked, |mut history, asked, format, out| {
        let wanted = asked.wanted(&mut history)?;
        let mut readings = history.readings(&wanted)?;
        let mut writer = text::Writer::new(format, out, readings.directory()).map_err(gone)?;
        while let Some(batch) = readings.next_batch()? {
            writer.write(&batch.readings, readings.directory()).map_err(gone)?;
        }
        Ok(readings.gaps())
    })
    .await
}

pub(super) async fn latest(api: Api, pairs: Pairs) -> Result<Response, Problem> {
    let asked = Parameters::new(pairs, &["sensor", "quantity"])?;
    as_text(api, asked, |mut history, asked, format, out| {
        let wanted = asked.wanted(&mut history)?;
        let (mut readings, mut latest) = (history.readings(&wanted)?, BTreeMap::new());
        while let Some(batch) = readings.next_batch()? {
            latest.extend(batch.readings.into_iter().map(|it| ((it.sensor, it.quantity), it)));
            // Finds out whether anyone is still waiting.
            out.flush().map_err(gone)?;
        }
        let mut writer = text::Writer::new(format, out, readings.directory()).map_err(gone)?;
        writer.write(&Vec::from_iter(latest.into_values()), readings.directory()).map_err(gone)?;
        Ok(readings.gaps())
    })
    .await
}

pub(super) async fn sensors(api: Api, pairs: Pairs) -> Result<Response, Problem> {
    as_text(api, Parameters::new(pairs, &[])?, |mut history, asked, format, out| {
        let wanted = asked.wanted(&mut history)?;
        let readings = history.readings(&wanted)?;
        out.write_all(text::sensors(readings.directory(), format).as_bytes()).map_err(gone)?;
        Ok(readings.gaps())
    })
    .await
}

pub(super) async fn series(api: Api, pairs: Pairs) -> Result<Response, Problem> {
    let asked = Parameters::new(pairs, &["sensor", "quantity", "points"])?;
    let points = asked.one("points").map_or(Some(DEFAULT_POINTS), |text| text.parse().ok());
    let points = points.filter(|points| (1..=MAX_POINTS).contains(points));
    let points =
        points.ok_or_else(|| invalid(format!("`points` must be from 1 to {MAX_POINTS}")))?;
    as_text(api, asked, move |mut history, asked, format, out| {
        let wanted = asked.wanted(&mut history)?;
        history.write_series(&wanted, points, format, out)
    })
    .await
}

pub(super) async fn query(api: Api, pairs: Pairs) -> Result<Response, Problem> {
    as_text(api, Parameters::new(pairs, &["sql"])?, |mut history, asked, format, out| {
        let no_query = || invalid("there is no query".into()).with_help("give it as `sql`");
        let (sql, times) = (asked.one("sql").ok_or_else(no_query)?, asked.times(&mut history)?);
        replayer(&history)?.replay(&history, sql, times, format, out)
    })
    .await
}

pub(super) async fn results(
    api: Api,
    Path(name): Path<String>,
    pairs: Pairs,
) -> Result<Response, Problem> {
    as_text(api, Parameters::new(pairs, &[])?, move |mut history, asked, format, out| {
        let times = asked.times(&mut history)?;
        let mut said = history.said(&name, times, LineKind::Result)?;
        let written = match format {
            Format::Jsonl => said.try_for_each(|line| writeln!(out, "{line}")),
            Format::Csv => replayer(&history)?.results_as_csv(&mut said, out),
        };
        written.map_err(gone).and_then(|()| said.finish())
    })
    .await
}

pub(super) async fn states(
    api: Api,
    Path(name): Path<String>,
    pairs: Pairs,
) -> Result<Response, Problem> {
    as_text(api, Parameters::new(pairs, &[])?, move |mut history, asked, format, out| {
        let times = asked.times(&mut history)?;
        let mut said = history.said(&name, times, LineKind::State)?;
        text::write_states(&mut said, format, out).map_err(gone).and_then(|()| said.finish())
    })
    .await
}

pub(super) async fn actions(api: Api, pairs: Pairs) -> Result<Response, Problem> {
    let asked = Parameters::new(pairs, &[])?;
    if asked.format()? == Format::Csv {
        return Err(invalid("actions have no CSV".into()).with_help("ask for `jsonl`"));
    }
    as_text(api, asked, |mut history, asked, _, out| {
        let times = asked.times(&mut history)?;
        let mut said = history.actions(times);
        said.try_for_each(|line| writeln!(out, "{line}")).map_err(gone).and_then(|()| said.finish())
    })
    .await
}

pub(super) async fn import(api: Api, headers: HeaderMap, body: Body) -> Result<Response, Refusal> {
    let is_packed = headers.get(header::CONTENT_TYPE).is_some_and(|it| it == packed::MEDIA_TYPE);
    let _turn = api.upload.lock().await;
    let body = body::bytes(body, MAX_IMPORT_BYTES, api.limits.stall).await?;
    let answer = work(&api, "application/json", move |history, out| {
        serde_json::to_writer(out, &history.import(&body, is_packed)?).map_err(gone)
    });
    Ok(answer.await?)
}

fn replayer(history: &History) -> Result<&dyn Replayer, Problem> {
    let replayer = history.running.as_ref().and_then(|running| running.replayer.as_deref());
    replayer.ok_or_else(|| {
        Problem::new(ProblemKind::NotFound, "this gateway cannot replay")
            .with_help("use `isotherm history` or `isotherm query results`")
    })
}

fn invalid(message: String) -> Problem {
    Problem::new(ProblemKind::Invalid, message)
}
