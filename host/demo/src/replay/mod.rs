//! Plays a recording as if it were a gateway, at a pace that the page sets.

mod handle;
mod served;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use isotherm_core::{Span, Time};
use serde_json::json;

use self::handle::{Job, PlayerHandle};
pub use self::served::ServedReplay;
use super::Routes;
use super::playback::{self, Playback, PlaybackChange, Show};
use isotherm_node::api::{Backend, Problem, Reply, Request, Written, read};

/// The longest that requests wait for the replay, or the replay for requests.
const TURN: Duration = Duration::from_millis(40);
/// At first a recording plays in no more than this.
const RUNNING_TIME_S: f64 = 180.0;
const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;
#[rustfmt::skip]
const SPEEDS: [f64; 15] = [
    0.1, 0.3, 1.0, 3.0, 10.0, MINUTE, 5.0 * MINUTE, 20.0 * MINUTE, HOUR, 6.0 * HOUR,
    DAY, 3.0 * DAY, 10.0 * DAY, 30.0 * DAY, 365.0 * DAY,
];

/// Gives the recording from its start once more.
type Rewind<'a> = Box<dyn FnMut() -> Result<ServedReplay, Problem> + 'a>;

/// A replay with play, pause and speed. It begins paused, after the first instant.
pub struct Player<'a> {
    served: ServedReplay,
    rewind: Rewind<'a>,
    playback: Playback,
    /// Where the replay is to get to. It waits for one that cannot keep up.
    playhead: Time,
    is_behind: bool,
    moved_at: Instant,
    started_at: Instant,
    handle: PlayerHandle,
    jobs: mpsc::Receiver<Job>,
}

impl<'a> Player<'a> {
    /// `rewind` is called to play the recording again after its end.
    pub fn new(
        served: ServedReplay,
        rewind: impl FnMut() -> Result<ServedReplay, Problem> + 'a,
    ) -> Self {
        let (handle, jobs) = PlayerHandle::new();
        Self {
            playback: playback_for(served.length()),
            playhead: served.now(),
            served,
            rewind: Box::new(rewind),
            is_behind: true,
            moved_at: Instant::now(),
            started_at: Instant::now(),
            handle,
            jobs,
        }
    }

    /// Answers while [`Self::turn`] is being called.
    pub fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(self.handle.clone())
    }

    /// `/playback`.
    pub fn routes(&self) -> Routes {
        let handle = self.handle.clone();
        playback::routes(move |change| handle.steer(change))
    }

    /// Answers requests and plays on, for some tens of milliseconds.
    pub fn turn(&mut self) {
        let patience = if self.is_behind { Duration::ZERO } else { TURN };
        let first = self.jobs.recv_timeout(patience);
        for job in first.into_iter().chain(self.jobs.try_iter()).collect::<Vec<_>>() {
            self.run(job);
        }
        let elapsed = std::mem::replace(&mut self.moved_at, Instant::now()).elapsed();
        if !self.is_behind {
            let real = Span::from_micros(elapsed.as_micros() as i64);
            self.playhead = self.playhead + real.scaled(self.playback.rate());
        }
        self.is_behind = self.served.play(self.playhead, TURN);
        let has_ended = !self.is_behind && self.served.progress() == 1.0;
        self.playback.progress = Some(self.served.progress());
        self.playback.playing &= !has_ended;
    }

    fn run(&mut self, job: Job) {
        // Whoever asked may have gone.
        match job {
            Job::Call(request, reply) => drop(reply.send(self.answer(&request))),
            Job::Open(stream, reply) => drop(reply.send(self.served.open(&stream))),
            Job::Steer(change, reply) => drop(reply.send(self.steer(change))),
        }
    }

    fn answer(&self, request: &Request) -> Written {
        let view = self.served.answer(request)?;
        if *request != Request::Status {
            return Ok(view);
        }
        let mut status: serde_json::Value = read(&view)?;
        status["uptime_s"] = self.started_at.elapsed().as_secs().into();
        self.playback.added_to(status)
    }

    fn steer(&mut self, change: PlaybackChange) -> Reply {
        if change.playing == Some(true) && self.playback.progress == Some(1.0) {
            self.served = (self.rewind)()?.after(&self.served);
            (self.playhead, self.is_behind) = (self.served.now(), true);
            self.playback.progress = Some(0.0);
        }
        self.playback.apply(change);
        Ok(json!(self.playback))
    }
}

fn playback_for(length: Span) -> Playback {
    let suits = |&speed: &f64| speed >= 1.0 && length.secs_f64() / speed <= RUNNING_TIME_S;
    let chosen = SPEEDS.iter().position(suits).unwrap_or(SPEEDS.len() - 1);
    Playback {
        of: Show::Replay,
        playing: false,
        speed: SPEEDS[chosen],
        speeds: SPEEDS[chosen.saturating_sub(4)..SPEEDS.len().min(chosen + 3)].to_vec(),
        progress: Some(0.0),
    }
}
