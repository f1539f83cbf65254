//! Whole engines in virtual time, alone and as a site.

mod gateway;
mod health;
mod queries;
mod restarts;
mod schedules;
mod site;
mod strategies;
