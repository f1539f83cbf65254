//! `/api/v1/playback`: pause and speed.

use std::ops::RangeInclusive;

use axum::body::Bytes;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use isotherm_node::api::{Problem, ProblemKind, Reply, Written, write};

const SPEEDS: RangeInclusive<f64> = 1e-3..=1e9;

/// What is being played.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Show {
    Demo,
    Replay,
}

/// How a show's time runs.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Playback {
    pub(crate) of: Show,
    pub(crate) playing: bool,
    /// The show's seconds in a real one.
    pub(crate) speed: f64,
    /// Those worth offering, ascending.
    pub(crate) speeds: Vec<f64>,
    /// The share that has been played, of a show that has an end.
    pub(crate) progress: Option<f64>,
}

/// A change to a [`Playback`]. What it leaves out stays as it is.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlaybackChange {
    pub(crate) playing: Option<bool>,
    speed: Option<f64>,
}

impl Playback {
    pub(crate) fn apply(&mut self, change: PlaybackChange) {
        self.playing = change.playing.unwrap_or(self.playing);
        self.speed = change.speed.unwrap_or(self.speed);
    }

    /// The show's seconds in a real one, as things stand.
    pub(crate) fn rate(&self) -> f64 {
        if self.playing { self.speed } else { 0.0 }
    }

    /// Adds this to a status, which is how the page learns that there are controls to show.
    pub(crate) fn added_to(&self, mut status: serde_json::Value) -> Written {
        status["playback"] = serde_json::json!(self);
        write(status)
    }
}

impl PlaybackChange {
    fn read(body: &[u8]) -> Result<Self, Problem> {
        let invalid = |message| {
            Problem::new(ProblemKind::Invalid, message)
                .with_help(r#"send JSON like {"playing": true, "speed": 0.5}"#)
        };
        let change: Self =
            serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
        match change.speed {
            Some(speed) if !SPEEDS.contains(&speed) => {
                Err(invalid(format!("a speed is from {} to {}", SPEEDS.start(), SPEEDS.end())))
            }
            _ => Ok(change),
        }
    }
}

/// `steer` makes a change, and gives the [`Playback`] that results.
pub(crate) fn routes<F>(
    steer: impl Fn(PlaybackChange) -> F + Clone + Send + Sync + 'static,
) -> Router
where
    F: Future<Output = Reply> + Send + 'static,
{
    let look = steer.clone();
    let show = move || async move { look(PlaybackChange::default()).await.map(Json) };
    let change =
        move |body: Bytes| async move { steer(PlaybackChange::read(&body)?).await.map(Json) };
    Router::new().route("/playback", get(show).put(change))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_speed_that_would_stop_or_turn_back_time_is_refused() {
        for body in [r#"{"speed": 0}"#, r#"{"speed": -1}"#, r#"{"speed": 1e10}"#, r#"{"sped": 1}"#]
        {
            let problem = PlaybackChange::read(body.as_bytes()).expect_err(body);
            assert_eq!(problem.kind, ProblemKind::Invalid);
        }
        assert!(PlaybackChange::read(br#"{"speed": 0.001}"#).is_ok());
    }
}
