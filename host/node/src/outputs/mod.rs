//! Queries' states, and the pins, webhooks and messages that follow them.

mod home_assistant;
mod state;

pub use home_assistant::HomeAssistant;
pub use state::{Report, State};
