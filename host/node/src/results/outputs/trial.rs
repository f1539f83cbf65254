//! Sends a sample through a query's webhooks, and says what each answers.

use isotherm_core::engine::{Engine, Report};
use serde_json::json;

use super::group::Group;
use super::notice::{Event, Notice};
use super::post::Writer;
use super::webhook::{TIMEOUT, judge};
use crate::api::{Done, Problem, ProblemKind};
use crate::results::alarms::{Raised, Subject};
use crate::web::{self, Client, Post};

/// What stands for a text or a number that the query cannot give now.
const EXAMPLE: (&str, f64) = ("example", 12.5);

/// The posts of a trial.
#[derive(Default)]
pub(crate) struct Trial(Vec<Post>);

impl Trial {
    pub(super) fn of(group: &Group, engine: &Engine) -> Self {
        let (voice, now, directory) = (&group.voice, engine.now(), &engine.sensors.directory);
        let query = engine.queries.get(&voice.query);
        let any_row = query.and_then(|query| {
            let (row, cells) = query.rows(directory).next()?;
            Some(Subject::of_row(query, (&row.key, cells), directory, now))
        });
        let raised = group.board.rows.values().next().map(|row| row.subject.clone());
        let mut subject = raised.or(any_row).unwrap_or_else(|| group.board.latest.clone());
        for name in voice.vocabulary.fields() {
            let example = match name {
                _ if subject.field(name).is_some() => continue,
                _ if voice.vocabulary.is_time(name) => json!(now),
                _ if voice.vocabulary.amounts.iter().any(|it| it == name) => json!(EXAMPLE.1),
                _ => json!(EXAMPLE.0),
            };
            subject.fields.insert(name.to_owned(), example);
        }
        subject.fields.remove("event");
        let report = query.and_then(|query| query.report()).unwrap_or(Report::unknown(now));
        let row = Raised { since: now, subject, ..Raised::default() };
        let notices = [Notice::new(Event::Test, &row, report, now)];
        let writers = group.posters().map(|poster| Writer { settings: &poster.settings, voice });
        Self(writers.filter_map(|writer| writer.post(&notices, None)).collect())
    }

    /// Posts them all at once, and waits. It is an error if any is not accepted.
    pub(crate) fn run(self, name: &str) -> Result<Done, Problem> {
        if self.0.is_empty() {
            return Err(Problem::new(
                ProblemKind::Conflict,
                format!("query `{name}` has no webhook"),
            )
            .with_help("give it one under `outputs` in the manifest"));
        }
        let client = &Client::new(TIMEOUT);
        let attempt = |post: Post| {
            let host = web::host(&post.url);
            let outcome = client.post(post);
            let (verdict, answer) = (judge(&host, &outcome), outcome.ok());
            let text = answer
                .as_ref()
                .filter(|it| !it.text.is_empty())
                .map(|it| format!("\n  {}", it.text));
            let said = match (&verdict, answer) {
                (Err(failure), _) => failure.message.clone(),
                (Ok(()), answer) => {
                    format!("{host} answered {}", answer.map(|it| it.status).unwrap_or_default())
                }
            };
            (said + &text.unwrap_or_default(), verdict.is_ok())
        };
        let (lines, accepted): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
            let threads =
                Vec::from_iter(self.0.into_iter().map(|post| scope.spawn(move || attempt(post))));
            threads.into_iter().map(|thread| thread.join().unwrap_or_default()).unzip()
        });
        match accepted.contains(&false) {
            true => Err(Problem::new(ProblemKind::Unavailable, lines.join("\n"))),
            false => Ok(Done::new(lines.join("\n"))),
        }
    }
}
