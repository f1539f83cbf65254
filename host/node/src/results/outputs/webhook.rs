//! A webhook: notices wait in a bounded queue, which is stored, and are posted in order with retries.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};

use isotherm_core::{Span, Time};
use serde::{Deserialize, Serialize};

use super::notice::{Event, Notice, Voice};
use super::post::Writer;
use super::teller::Teller;
use super::{Counts, Scene};
use crate::manifest::Webhook;
use crate::results::alarms::Change;
use crate::web::{self, Answer, Client, Post};

pub(super) const MAX_WAITING: usize = 10_000;
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// An alarm's events wait this long for those of the same tick from other gateways.
const ONE_TICK: Span = Span::from_millis(250);
/// What has waited this much longer than it should is a backlog, and no longer news.
const LATE_AFTER: Span = Span::from_secs(15);
/// The pause after a failure doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// An answer, or why none came.
pub(crate) type Outcome = Result<Answer, String>;

/// Begins a post, and gives where its outcome will be.
pub(crate) type Transport = Arc<dyn Fn(Post) -> Receiver<Outcome> + Send + Sync>;

/// Posts from a thread, which calls `wake` when there is an outcome.
pub(crate) fn over_the_web(wake: impl Fn() + Clone + Send + Sync + 'static) -> Transport {
    let client = std::sync::LazyLock::new(|| Client::new(TIMEOUT));
    Arc::new(move |post| {
        let ((tell, outcome), client, wake) = (mpsc::channel(), client.clone(), wake.clone());
        let work = move || {
            tell.send(client.post(post)).ok();
            wake();
        };
        std::thread::Builder::new().name("webhook".into()).spawn(work).ok();
        outcome
    })
}

/// What outlives a restart.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) teller: Teller,
    /// Those of a post that has had no answer yet.
    sent: Vec<Notice>,
    waiting: VecDeque<Notice>,
}

pub(super) struct Poster {
    pub(super) settings: Webhook,
    pub(super) memory: Memory,
    pub(super) counts: Counts,
    outcome: Option<Receiver<Outcome>>,
    /// Until this instant more notices gather. Those before this place in the queue are past that.
    gathering: Option<(Instant, usize)>,
    /// After a failure: when to try again, and how long the pause was.
    retry: Option<(Instant, Duration)>,
}

impl Poster {
    pub(super) fn new(settings: Webhook, mut memory: Memory) -> Self {
        memory.take_back();
        let (counts, outcome, gathering, retry) = Default::default();
        Self { settings, memory, counts, outcome, gathering, retry }
    }

    pub(super) fn waiting(&self) -> usize {
        self.memory.sent.len() + self.memory.waiting.len()
    }

    /// Queues what there is to tell, and says whether there was anything.
    pub(super) fn follow(&mut self, changes: &[Change], scene: &Scene<'_>) -> bool {
        let pace = self.settings.pace;
        let notices = self.memory.teller.tell(changes, scene, pace);
        if notices.is_empty() {
            return false;
        }
        let (waiting, is_alarm) = (&mut self.memory.waiting, scene.voice.vocabulary.is_alarm);
        let before = waiting.len();
        // Anything newer of its row outdates a repeat.
        let newer = notices.iter().filter(|it| it.event.has_row()).map(|it| &it.row);
        let newer = foldhash::HashSet::from_iter(newer);
        waiting.retain(|old| old.event != Event::Repeat || !newer.contains(&old.row));
        let outdated = before - waiting.len();
        if let Some(gather) = pace.gather.max(is_alarm.then_some(ONE_TICK)) {
            let until = scene.instant + Duration::from(gather);
            let (_, ready) = self.gathering.get_or_insert((until, before));
            *ready = ready.saturating_sub(outdated);
        }
        waiting.extend(notices);
        // The newest say how things stand.
        let excess = waiting.len().saturating_sub(MAX_WAITING);
        self.counts.dropped += waiting.drain(..excess).count() as u64;
        true
    }

    /// How many notices have gathered for long enough.
    fn ready(&self) -> usize {
        self.gathering.map_or(usize::MAX, |(_, ready)| ready).min(self.memory.waiting.len())
    }

    /// When [`Self::tick`] next has something to do, unless an outcome comes.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let retry = self.retry.filter(|_| self.outcome.is_none() && self.ready() > 0);
        retry.map(|it| it.0).into_iter().chain(self.gathering.map(|it| it.0)).min()
    }

    /// Takes an outcome and begins the next post. Says whether its memory has changed.
    pub(super) fn tick(
        &mut self,
        voice: &Voice,
        transport: &Transport,
        (now, instant): (Time, Instant),
    ) -> bool {
        self.gathering.take_if(|(until, _)| *until <= instant);
        let is_changed = match self.outcome.as_ref().map(Receiver::try_recv) {
            Some(Err(TryRecvError::Empty)) => return false,
            Some(outcome) => {
                self.settle(outcome.unwrap_or(Err("no thread could start".into())), instant)
            }
            None => false,
        };
        if self.ready() > 0 && self.retry.is_none_or(|(at, _)| at <= instant) {
            self.send(voice, transport, now);
        }
        is_changed
    }

    fn send(&mut self, voice: &Voice, transport: &Transport, now: Time) {
        let (writer, ready) = (Writer { settings: &self.settings, voice }, self.ready());
        let Memory { sent, waiting, .. } = &mut self.memory;
        let Some(first) = waiting.pop_front() else { return };
        let is_late = now - first.time > self.settings.pace.gather.unwrap_or_default() + LATE_AFTER;
        let (mut joins, mut place) = (writer.joining(&first, is_late), 0);
        let (joined, left): (Vec<_>, Vec<_>) = waiting.drain(..).partition(|notice| {
            place += 1;
            (is_late || place < ready) && joins(notice)
        });
        drop(joins);
        (*sent, *waiting) = ([first].into_iter().chain(joined).collect(), left.into());
        self.gathering.iter_mut().for_each(|(_, ready)| *ready = ready.saturating_sub(sent.len()));
        self.outcome = writer.post(sent, is_late.then_some(now)).map(|post| transport(post));
    }

    /// Says whether the post is done with.
    fn settle(&mut self, outcome: Outcome, instant: Instant) -> bool {
        self.outcome = None;
        let verdict = judge(&web::host(self.settings.url.expose()), &outcome);
        let is_passing = verdict.as_ref().is_err_and(|failure| failure.is_passing);
        match verdict {
            Ok(()) => (self.counts.done, self.counts.problem) = (self.counts.done + 1, None),
            Err(failure) => {
                self.counts.fail(failure.message);
                self.counts.dropped += if is_passing { 0 } else { self.memory.sent.len() as u64 };
            }
        }
        if is_passing {
            let pause = self.retry.map_or(FIRST_PAUSE, |(_, last)| LONGEST_PAUSE.min(last * 2));
            let asked = outcome.ok().and_then(|answer| answer.pause).unwrap_or_default();
            self.retry = Some((instant + pause.max(asked), pause));
            self.gathering.iter_mut().for_each(|(_, ready)| *ready += self.memory.sent.len());
            self.memory.take_back();
        } else {
            self.retry = None;
            self.memory.sent.clear();
        }
        !is_passing
    }

    /// Has nothing gather any more.
    pub(super) fn hurry(&mut self) {
        self.gathering = None;
    }

    pub(super) fn is_posting(&self) -> bool {
        self.outcome.is_some()
    }
}

impl Memory {
    fn take_back(&mut self) {
        self.sent.drain(..).rev().for_each(|notice| self.waiting.push_front(notice));
    }
}

pub(super) struct Failure {
    pub(super) message: String,
    /// The same post may work later.
    is_passing: bool,
}

pub(super) fn judge(host: &str, outcome: &Outcome) -> Result<(), Failure> {
    let answer @ Answer { status, .. } = outcome.as_ref().map_err(|error| Failure {
        message: format!("cannot post to {host}: {error}; check the URL and the network"),
        is_passing: true,
    })?;
    let (hint, is_passing) = match status {
        _ if status.is_success() => return Ok(()),
        _ if status.is_redirection() => {
            ("redirects are not followed, so give the final URL", false)
        }
        _ if status.is_server_error() => ("see its log", true),
        _ if answer.is_busy() => ("it is busy", true),
        _ => ("check `url`, `headers` and `body`", false),
    };
    Err(Failure { message: format!("{host} answered {status}; {hint}"), is_passing })
}
