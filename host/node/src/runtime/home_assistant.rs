//! Keeps Home Assistant told of the gateway's sensors and queries.

use super::Gateway;

impl Gateway {
    /// Has everything announced anew.
    pub(super) fn greet_home_assistant(&mut self) {
        let Some(home) = &self.home_assistant else { return };
        let stateful = self.queries.iter().filter(|(_, it)| it.has_state());
        self.publisher.notify(stateful.map(|(name, _)| home.announce_query(name)));
        for series in self.inputs.roster.own_mut().flat_map(|(_, _, member)| &mut member.series) {
            (series.unannounced, series.untold) = (true, !series.silent);
        }
    }

    /// Tells Home Assistant of new series, and of each one's latest value.
    pub(super) fn update_home_assistant(&mut self) {
        let Some(home) = &self.home_assistant else { return };
        let directory = &self.inputs.directory;
        for (sensor, entry, member) in self.inputs.roster.own_mut() {
            let silent_after = self.setup.manifest.sensors[entry].silent_after;
            for series in &mut member.series {
                let (sensor, quantity) =
                    (directory.name(sensor), directory.quantity(series.quantity));
                // A value goes a turn after its announcement, once Home Assistant is listening.
                if std::mem::take(&mut series.unannounced) {
                    self.publisher.notify([home.announce_sensor(sensor, quantity, silent_after)]);
                } else if std::mem::take(&mut series.untold) {
                    self.publisher.notify(
                        series.latest.map(|(_, value)| home.value(sensor, quantity, value)),
                    );
                }
            }
        }
    }
}
