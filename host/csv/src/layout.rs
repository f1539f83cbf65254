//! What each column of a readings file holds.

use isotherm_core::{QuantityId, SensorId};

use crate::time_columns::TimeColumns;

/// A column of values. It has a sensor and a quantity unless each row names them.
pub(crate) struct Values {
    pub(crate) column: usize,
    pub(crate) sensor: Option<SensorId>,
    pub(crate) quantity: Option<QuantityId>,
}

pub(crate) struct Layout {
    pub(crate) times: TimeColumns,
    pub(crate) sensor: Option<usize>,
    pub(crate) quantity: Option<usize>,
    pub(crate) values: Vec<Values>,
    /// The unit of each value, where there is one column of them.
    pub(crate) unit: Option<usize>,
    /// Nothing names a sensor, so the file is taken for that of one logger.
    pub(crate) is_one_logger: bool,
}
