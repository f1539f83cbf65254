//! Finds out whether the broker's access rules let the gateway's status out and back in.
//!
//! In MQTT 3.1.1 a broker confirms a message that it denies, and mosquitto also grants a
//! subscription that it will never serve. Only a message that does not come back shows either.

use std::time::Duration;

use tokio::time::Instant;

const PATIENCE: Duration = Duration::from_secs(2);
/// A broker drops messages when the gateway is far behind, so one that is lost proves nothing.
const ATTEMPTS: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AclCheck {
    Idle,
    Waiting { attempt: u8, until: Instant },
    Failed,
}

impl AclCheck {
    /// The status has just been published.
    pub(super) fn begin(now: Instant) -> Self {
        Self::Waiting { attempt: 1, until: now + PATIENCE }
    }

    /// Whether to publish the status again.
    pub(super) fn is_due(&mut self, now: Instant) -> bool {
        match *self {
            Self::Waiting { attempt, until } if until <= now => {
                let again = Self::Waiting { attempt: attempt + 1, until: now + PATIENCE };
                *self = if attempt < ATTEMPTS { again } else { Self::Failed };
                *self != Self::Failed
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_fails_only_after_three_attempts_have_had_their_time() {
        let start = Instant::now();
        let mut check = AclCheck::begin(start);
        let due = (0..60).filter(|&second| check.is_due(start + Duration::from_secs(second)));
        assert_eq!((Vec::from_iter(due), check), (vec![2, 4], AclCheck::Failed));
    }
}
