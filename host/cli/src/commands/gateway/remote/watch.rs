//! `query watch` at other gateways. No stream crosses a link, so those are asked for pages.

use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use isotherm_node::api::{Problem, ProblemKind, Stream};
use isotherm_node::http::Client;
use isotherm_node::remote::{Page, Remote, Route};
use serde_json::json;

use super::Reach;
use crate::commands::gateway::note;
use crate::commands::gateway::signals::Signals;
use crate::commands::replay::print::{Format, Printer};
use crate::failure::{Failure, Outcome};
use crate::terminal;

const POLL_EVERY: Duration = Duration::from_millis(250);
/// Lines read ahead of the output.
const BACKLOG: usize = 1024;

enum Event {
    Began,
    Line(String),
    Ended(Problem),
}

/// Follows a query at one gateway.
struct Watcher {
    index: usize,
    node: String,
    query: String,
    restate: bool,
    events: SyncSender<(usize, Event)>,
}

/// Prints results until the user stops it, or no gateway is left to follow.
pub(in super::super) fn watch(
    reach: &Reach,
    client: Client,
    query: &str,
    restate: bool,
    format: Format,
) -> Outcome {
    let several = reach.is_several();
    if several && format == Format::Csv {
        return Err(Failure::input("a CSV file holds the results of one gateway")
            .with_help("watch each by itself, or use --format jsonl, which adds `node`"));
    }
    let routes = reach.routes(client)?;
    let mut signals = Signals::for_command()?;
    // Each line is flushed, so nothing is left to finish.
    thread::spawn(move || signals.next(Duration::MAX).map(|_| std::process::exit(0)));

    let (sender, events) = mpsc::sync_channel(BACKLOG);
    let mut outputs = Vec::new();
    for (index, (name, route)) in routes.into_iter().enumerate() {
        let label = (several && format == Format::Table).then(|| terminal::line(&name) + "  ");
        outputs.push((name.clone(), Printer::new(format, Labelled(label.unwrap_or_default()))));
        let (query, events) = (query.to_owned(), sender.clone());
        thread::spawn(move || Watcher { index, node: name, query, restate, events }.run(route));
    }
    let mut left = outputs.len();
    for (index, event) in events {
        let (node, printer) = &mut outputs[index];
        match event {
            Event::Began => note(&format!("Watching `{query}` on `{node}`; Ctrl-C ends it")),
            Event::Line(line) if several => printer.json(&with_node(&line, node))?,
            Event::Line(line) => printer.json(&line)?,
            Event::Ended(problem) if left == 1 => return Err(problem.into()),
            Event::Ended(problem) => {
                note(&format!("{node}: {}", problem.message));
                left -= 1;
            }
        }
    }
    Ok(())
}

fn with_node(line: &str, node: &str) -> String {
    line.replacen('{', &format!("{{\"node\":{},", json!(node)), 1)
}

impl Watcher {
    fn run(self, route: Route) {
        let Err(problem) = match route {
            Route::Near(client) => self.stream(&client),
            Route::Far(mut remote) => self.poll(&mut remote),
        };
        self.send(Event::Ended(problem));
    }

    /// Nobody listens only when the process is ending.
    fn send(&self, event: Event) {
        self.events.send((self.index, event)).ok();
    }

    fn stream(&self, client: &Client) -> Result<Infallible, Problem> {
        let stream = Stream::Results { name: self.query.clone(), restate: self.restate };
        let lines = client.open(&stream)?;
        self.send(Event::Began);
        lines.filter(|line| !line.is_empty()).for_each(|line| self.send(Event::Line(line)));
        Err(Problem::new(ProblemKind::Unavailable, "the stream has ended"))
    }

    fn poll(&self, remote: &mut Remote) -> Result<Infallible, Problem> {
        let mut page = remote.follow(&self.query, None, self.restate)?;
        self.send(Event::Began);
        loop {
            let Page { lines, last, epoch } = page;
            lines.into_iter().for_each(|line| self.send(Event::Line(line)));
            thread::sleep(POLL_EVERY);
            page = remote.follow(&self.query, Some(last), false)?;
            let missed = page.last.saturating_sub(last).saturating_sub(page.lines.len() as u64);
            if page.epoch != epoch {
                note(&format!("{}: a new epoch has begun; results may be missing", self.node));
            } else if missed > 0 {
                note(&format!("{}: {missed} results after seq {last} are missing", self.node));
            }
        }
    }
}

/// Standard output, with this before each line. It is given whole lines.
struct Labelled(String);

impl Write for Labelled {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout().lock();
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            out.write_all(&[self.0.as_bytes(), line].concat())?;
        }
        Ok(lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
