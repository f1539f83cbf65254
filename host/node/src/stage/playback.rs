//! `/api/v1/playback`: pause and speed.

use std::ops::RangeInclusive;

use axum::body::Bytes;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use crate::api::{Problem, ProblemKind, Reply};

const SPEEDS: RangeInclusive<f64> = 1e-3..=1e9;

/// What is being played.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Show {
    Demo,
    Replay,
}

/// How a show's time runs.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Playback {
    pub(super) of: Show,
    pub(super) playing: bool,
    /// The show's seconds in a real one.
    pub(super) speed: f64,
    /// Those worth offering, ascending.
    pub(super) speeds: Vec<f64>,
    /// The share that has been played, of a show that has an end.
    pub(super) progress: Option<f64>,
}

/// A change to a [`Playback`]. What it leaves out stays as it is.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Wish {
    pub(super) playing: Option<bool>,
    speed: Option<f64>,
}

impl Playback {
    pub(super) fn grant(&mut self, wish: Wish) {
        self.playing = wish.playing.unwrap_or(self.playing);
        self.speed = wish.speed.unwrap_or(self.speed);
    }

    /// The show's seconds in a real one, as things stand.
    pub(super) fn rate(&self) -> f64 {
        if self.playing { self.speed } else { 0.0 }
    }

    /// Adds this to a status, which is how the page learns that there are controls to show.
    pub(super) fn added_to(&self, mut status: serde_json::Value) -> serde_json::Value {
        status["playback"] = serde_json::json!(self);
        status
    }
}

impl Wish {
    fn read(body: &[u8]) -> Result<Self, Problem> {
        let invalid = |message| {
            Problem::new(ProblemKind::Invalid, message)
                .with_help(r#"send JSON like {"playing": true, "speed": 0.5}"#)
        };
        let wish: Self =
            serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
        match wish.speed {
            Some(speed) if !SPEEDS.contains(&speed) => {
                Err(invalid(format!("a speed is from {} to {}", SPEEDS.start(), SPEEDS.end())))
            }
            _ => Ok(wish),
        }
    }
}

/// `steer` grants a wish, and gives the [`Playback`] that results.
pub(super) fn routes<F>(steer: impl Fn(Wish) -> F + Clone + Send + Sync + 'static) -> Router
where
    F: Future<Output = Reply> + Send + 'static,
{
    let look = steer.clone();
    let show = move || async move { look(Wish::default()).await.map(Json) };
    let change = move |body: Bytes| async move { steer(Wish::read(&body)?).await.map(Json) };
    Router::new().route("/playback", get(show).put(change))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_speed_that_would_stop_or_turn_back_time_is_refused() {
        for body in [r#"{"speed": 0}"#, r#"{"speed": -1}"#, r#"{"speed": 1e10}"#, r#"{"sped": 1}"#]
        {
            let problem = Wish::read(body.as_bytes()).expect_err(body);
            assert_eq!(problem.kind, ProblemKind::Invalid);
        }
        assert!(Wish::read(br#"{"speed": 0.001}"#).is_ok());
    }
}
