//! Whole engines in virtual time, alone and as a site.

mod alarms;
mod bounds;
mod gateway;
mod health;
mod links;
mod queries;
mod restarts;
mod schedules;
mod shared_ticks;
mod site;
mod strategies;
mod summaries;
