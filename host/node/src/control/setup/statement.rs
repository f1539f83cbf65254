//! A query together with its text.

use std::collections::BTreeSet;

use isotherm_core::query::{Call, JoinQuery, Query, parse};
use serde::{Deserialize, Serialize};

use crate::api::Problem;

/// A query, and the text that it is stored as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) query: Query,
}

impl Statement {
    /// Its text without `SIMILARITY` and `STRATEGY`. While that stays the same, a change is a swap.
    pub(crate) fn shape(&self) -> String {
        let Query::Join(join) = &self.query else { return self.query.to_string() };
        let any = || Call { name: "any".into(), pin: None, arguments: Vec::new(), place: 0..0 };
        Query::Join(JoinQuery { similarity: any(), strategy: any(), ..join.clone() }).to_string()
    }

    /// Why it waits, if it reads a quantity that is not among these.
    pub(crate) fn lack(&self, quantities: &BTreeSet<String>) -> Option<String> {
        let known = Vec::from_iter(quantities.iter().map(String::as_str));
        let error = self.query.check_quantities(&known).err()?;
        let help = error.help.as_deref().unwrap_or("add a sensor");
        Some(format!("{error} yet, so the query waits; {help}"))
    }

    pub(crate) fn join(&self) -> Option<&JoinQuery> {
        match &self.query {
            Query::Join(join) => Some(join),
            Query::Subscription(_) => None,
        }
    }
}

impl TryFrom<String> for Statement {
    type Error = Problem;
    fn try_from(sql: String) -> Result<Self, Problem> {
        let query = parse(&sql).map_err(|error| Problem::in_query(&sql, error))?;
        Ok(Self { sql, query })
    }
}

impl From<Statement> for String {
    fn from(statement: Statement) -> Self {
        statement.sql
    }
}
