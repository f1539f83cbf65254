//! A webhook: changes wait in a bounded queue, and a thread posts them in order, with retries.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ureq::Agent;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};

use super::Counts;
use super::state::Change;
use crate::manifest::Webhook;
use crate::web;

pub(super) const MAX_QUEUED: usize = 64;
pub(super) const MAX_ATTEMPTS: u32 = 15;
/// The pause after the first failure. It doubles up to 64 times this, so that the attempts span
/// some ten minutes: longer than a router takes to restart.
pub(super) const FIRST_PAUSE: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);

struct Post {
    headers: HeaderMap,
    body: String,
}

#[derive(Default)]
struct Queue {
    posts: VecDeque<Post>,
    counts: Counts,
    /// What is still queued gets one attempt each.
    closing: bool,
    /// Whether there is a thread at work. It ends when the queue is empty.
    busy: bool,
}

struct Shared {
    settings: Webhook,
    first_pause: Duration,
    queue: Mutex<Queue>,
    changed: Condvar,
}

pub(super) struct Poster(Arc<Shared>);

impl Poster {
    pub(super) fn new(settings: Webhook, first_pause: Duration) -> Self {
        let (queue, changed) = Default::default();
        Self(Arc::new(Shared { settings, first_pause, queue, changed }))
    }

    /// A full queue loses its oldest change, since the newest says how things stand.
    pub(super) fn send(&self, change: Change) {
        let post = compose(&self.0.settings, change);
        let mut queue = self.0.lock();
        if queue.posts.len() == MAX_QUEUED {
            queue.posts.pop_front();
            queue.counts.dropped += 1;
        }
        queue.posts.push_back(post);
        if !queue.busy {
            let shared = self.0.clone();
            match std::thread::Builder::new().name("webhook".into()).spawn(move || shared.work()) {
                Ok(_) => queue.busy = true,
                Err(error) => queue.counts.fail(format!("cannot start a thread: {error}")),
            }
        }
    }

    pub(super) fn counts(&self) -> Counts {
        self.0.lock().counts.clone()
    }

    pub(super) fn stop_retrying(&self) {
        self.0.lock().closing = true;
        self.0.changed.notify_all();
    }

    pub(super) fn wait_until_idle(&self, deadline: Instant) {
        let patience = deadline.saturating_duration_since(Instant::now());
        drop(self.0.changed.wait_timeout_while(self.0.lock(), patience, |queue| queue.busy));
    }
}

impl Drop for Poster {
    fn drop(&mut self) {
        self.stop_retrying();
    }
}

fn compose(settings: &Webhook, change: Change) -> Post {
    let body = match &settings.body {
        Some(template) => change.fill(template),
        None => serde_json::json!(change).to_string(),
    };
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&body).is_ok();
    let kind = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
    // ntfy shows `Title` as the notification's heading.
    let usual = [(header::CONTENT_TYPE.as_str(), kind), ("title", "{query} is {state} on {node}")];
    let given = settings.headers.iter().map(|(name, value)| (name.as_str(), value.expose()));
    let mut headers = HeaderMap::new();
    for (name, template) in usual.into_iter().chain(given) {
        if let (Ok(name), Ok(value)) =
            (HeaderName::try_from(name), HeaderValue::try_from(change.fill(template)))
        {
            headers.insert(name, value);
        }
    }
    Post { headers, body }
}

struct Failure {
    message: String,
    worth_retrying: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let agent = web::agent(TIMEOUT);
        while let Some(post) = self.take() {
            self.deliver(&agent, &post);
        }
        self.changed.notify_all();
    }

    fn take(&self) -> Option<Post> {
        let mut queue = self.lock();
        queue.busy = !queue.posts.is_empty();
        queue.posts.pop_front()
    }

    fn deliver(&self, agent: &Agent, post: &Post) {
        for attempt in 1..=MAX_ATTEMPTS {
            let outcome = self.attempt(agent, post);
            let mut queue = self.lock();
            let Err(failure) = outcome else {
                queue.counts.done += 1;
                queue.counts.problem = None;
                return;
            };
            queue.counts.fail(failure.message);
            if !failure.worth_retrying || queue.closing || attempt == MAX_ATTEMPTS {
                queue.counts.dropped += 1;
                return;
            }
            let pause = self.first_pause * (1 << (attempt - 1).min(6));
            drop(self.changed.wait_timeout_while(queue, pause, |queue| !queue.closing));
        }
    }

    fn attempt(&self, agent: &Agent, post: &Post) -> Result<(), Failure> {
        let mut request = agent.post(self.settings.url.expose());
        request.headers_mut().into_iter().for_each(|headers| headers.extend(post.headers.clone()));
        let host = web::host(&self.settings.url);
        let status = request.send(&post.body).map(|answer| answer.status()).map_err(|error| {
            let message = format!("cannot post to {host}: {error}; check the URL and the network");
            Failure { message, worth_retrying: true }
        })?;
        let (hint, worth_retrying) = match status {
            _ if status.is_success() => return Ok(()),
            _ if status.is_redirection() => {
                ("redirects are not followed, so give the final URL", false)
            }
            _ if status.is_server_error() => ("see its log", true),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => ("it is busy", true),
            _ => ("check `url`, `headers` and `body`", false),
        };
        Err(Failure { message: format!("{host} answered {status}; {hint}"), worth_retrying })
    }
}
