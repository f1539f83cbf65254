//! A query together with its text.

use isotherm_core::query::{Query, parse};
use serde::{Deserialize, Serialize};

use crate::api::Problem;

/// A query, and the text that it is stored as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) query: Query,
}

impl TryFrom<String> for Statement {
    type Error = Problem;
    fn try_from(sql: String) -> Result<Self, Problem> {
        let query = parse(&sql).and_then(|query| query.check_live().map(|()| query));
        let query = query.map_err(|error| Problem::in_query(&sql, error))?;
        Ok(Self { sql, query })
    }
}

impl From<Statement> for String {
    fn from(statement: Statement) -> Self {
        statement.sql
    }
}
