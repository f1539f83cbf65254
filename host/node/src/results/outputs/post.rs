//! Turns notices into what a webhook sends.

use isotherm_core::Time;
use serde_json::{Value, json};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, header};

use super::fill::{Filler, HEADING, Shape, mentions};
use super::notice::{Event, Notice, Voice};
use crate::manifest::Webhook;
use crate::web::Post;

/// The most lines of a message, before it says how many more there are.
const MAX_LINES: usize = 20;
/// ntfy turns a message of more than 4,096 bytes into an attachment. This leaves room for the last line.
const MAX_LINE_BYTES: usize = 4000;
/// The most events in one default body.
const MAX_EVENTS: usize = 500;
const FORM: &str = "application/x-www-form-urlencoded";

/// One webhook of one query.
#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    pub(super) settings: &'a Webhook,
    pub(super) voice: &'a Voice,
}

impl Writer<'_> {
    /// None for the default body. A `Content-Type` that is given settles whether it is a form.
    fn shape(&self) -> Option<Shape> {
        let mut headers = self.settings.headers.iter();
        let given = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let is_form = given.map(|(_, kind)| kind.expose().to_ascii_lowercase().starts_with(FORM));
        Some(match (Shape::of(self.settings.body.as_ref()?), is_form) {
            (Shape::Text, Some(true)) => Shape::Form,
            (Shape::Form, Some(false)) => Shape::Text,
            (shape, _) => shape,
        })
    }

    /// Which of the notices that follow `first` go in its post. `is_late` if that is a backlog.
    pub(super) fn joining(&self, first: &Notice, is_late: bool) -> impl FnMut(&Notice) -> bool {
        let url = |notice: &Notice| Filler::new(self.voice, notice).url(self.settings.url.expose());
        let gathers =
            is_late || self.voice.vocabulary.is_alarm || self.settings.pace.gather.is_some();
        let (shape, own_url, own_row, mut count) = (self.shape(), url(first), first.row.clone(), 1);
        move |notice| {
            let joins = match shape {
                Some(Shape::Json | Shape::Form) => is_late && notice.row == own_row,
                Some(Shape::Text) => gathers,
                None => gathers && count < MAX_EVENTS,
            } && url(notice) == own_url;
            count += usize::from(joins);
            joins
        }
    }

    /// The post for `notices`, of which the last says how things stand. `late` is the present, if
    /// they are a backlog.
    pub(super) fn post(&self, notices: &[Notice], late: Option<Time>) -> Option<Post> {
        let Self { settings, voice } = *self;
        let message = self.lines(notices, late, |notice| voice.sentence(notice));
        let last = Filler { voice, notice: notices.last()?, message, is_late: late.is_some() };
        let shape = self.shape();
        let body = match settings.body.as_ref().zip(shape) {
            Some((text, Shape::Text)) => self.lines(notices, late, |it| self.line(text, it, late)),
            Some((template, shape)) => last.body(template, shape),
            None => default_body(notices, &last).to_string(),
        };
        let kind = match serde_json::from_str::<serde::de::IgnoredAny>(&body) {
            _ if shape == Some(Shape::Form) => FORM,
            Ok(_) => "application/json",
            Err(_) => "text/plain; charset=utf-8",
        };
        let usual = [(header::CONTENT_TYPE.as_str(), kind), ("title", HEADING)];
        let given = settings.headers.iter().map(|(name, value)| (name.as_str(), value.expose()));
        let mut headers = HeaderMap::new();
        for (name, template) in usual.into_iter().chain(given) {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(last.header(template)))
            {
                headers.insert(name, value);
            }
        }
        Some(Post { url: last.url(settings.url.expose()), headers, body })
    }

    /// What a text template makes of one notice.
    fn line(&self, template: &str, notice: &Notice, late: Option<Time>) -> String {
        let filler = Filler { is_late: late.is_some(), ..Filler::new(self.voice, notice) };
        let line = filler.body(template, Shape::Text);
        let names_silent =
            self.voice.vocabulary.is_alarm || self.settings.pace.unknown_after.is_some();
        match notice.event {
            _ if mentions(template, &["message"]) => line,
            Event::Test => format!("Test: {line}"),
            _ if filler.is_beside_the_point(template) => filler.message,
            event if event.has_row() || !names_silent => line,
            Event::Unknown if mentions(template, &["silent"]) => line,
            _ if !mentions(template, &["state", "event"]) => filler.message,
            Event::Unknown => format!("{}: {}", line.trim_end(), notice.outage()),
            _ => line,
        }
    }

    /// A line for each notice, as far as there is room. A backlog's have their times, under one that
    /// says how things stand.
    fn lines(
        &self,
        notices: &[Notice],
        late: Option<Time>,
        line: impl Fn(&Notice) -> String,
    ) -> String {
        if let ([only], None) = (notices, late) {
            return line(only);
        }
        let state = notices.last().filter(|_| late.is_some()).map(|last| last.report.state);
        let mut text = state
            .map(|it| format!("Delayed news of {}, which was last {it}:\n", self.voice.query))
            .unwrap_or_default();
        let mut shown = 0;
        for notice in notices.iter().take(MAX_LINES) {
            let time = late.map(|now| self.voice.clock(notice.time, now) + " ").unwrap_or_default();
            let line = format!("{time}{}\n", line(notice).trim_end_matches('\n'));
            if shown > 0 && text.len() + line.len() > MAX_LINE_BYTES {
                break;
            }
            text += &line;
            shown += 1;
        }
        match notices.len() - shown {
            0 => text.trim_end_matches('\n').to_owned(),
            more => format!("{text}and {more} more"),
        }
    }
}

fn default_body(notices: &[Notice], last: &Filler<'_>) -> Value {
    let (Voice { node, query, .. }, report) = (last.voice, last.notice.report);
    let mut body = json!({
        "node": node,
        "query": query,
        "state": report.state,
        "since": report.since,
        "count": report.count,
        "message": last.message,
        "events": Vec::from_iter(notices.iter().map(event)),
    });
    if let Some(unknown) = notices.iter().rfind(|it| !it.event.has_row()) {
        body["silent"] = unknown.silent_names().collect();
    }
    if last.is_late {
        body["late"] = true.into();
    }
    body
}

fn event(notice: &Notice) -> Value {
    let mut event = json!({"time": notice.time, "event": notice.event.name()});
    if !notice.event.has_row() {
        event["silent"] = notice.silent_names().collect();
        return event;
    }
    event["raised"] = json!(notice.since);
    if notice.event == Event::Repeat {
        event["repeat"] = true.into();
    }
    notice.doubt.iter().for_each(|doubt| event["doubt"] = json!(doubt));
    notice.subject.fields.iter().for_each(|(name, value)| event[name] = value.clone());
    event
}
