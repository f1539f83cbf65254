//! What a gateway tells of itself as a whole, and of its site.

use std::collections::BTreeMap;

use isotherm_core::engine::Engine;

use super::sensors::each_own;
use crate::api::{ArchiveView, Depth, LinkView, NodeView, Site, Status};
use crate::control::setup::Setup;
use crate::mqtt::Connection;
use crate::runtime::{Phase, Runtime};

fn counts<const N: usize>(counts: [(&str, u64); N]) -> BTreeMap<String, u64> {
    counts.map(|(cause, count)| (cause.to_owned(), count)).into()
}

/// As much of a status as the engine knows.
pub fn status(engine: &Engine) -> Status {
    let mut sensors = BTreeMap::new();
    for (_, entry, health) in each_own(&engine.sensors) {
        *sensors.entry(engine.sensors.diagnose(entry, health).health).or_default() += 1;
    }
    let (inputs, queries, overlay) =
        (engine.input_losses(), engine.queries.losses(), engine.overlay.counters());
    let dropped = counts([
        ("not_finite", inputs.not_finite),
        ("repeated", inputs.repeated),
        ("future", inputs.future + overlay.future),
        ("sensor_faults", engine.sensors.faults),
        ("unnamed", inputs.unnamed),
        ("silent_sensors_forgotten", engine.sensors.crowded_out),
        ("operator_down", inputs.unprocessed),
        ("thinned", inputs.thinned),
        ("shed", queries.shed),
        ("late", queries.late),
        ("window_full", queries.overflow),
        ("link_spool_full", overlay.unspooled),
        ("link_retained_full", overlay.shed),
        ("link_unjoined", overlay.unjoined),
        ("link_malformed", overlay.malformed),
        ("link_undelivered", overlay.undelivered),
    ]);
    Status {
        node: engine.overlay.config().node.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        ready: true,
        now: engine.now(),
        sensors,
        queries: engine.queries.iter().len(),
        readings: engine.readings,
        dropped,
        ..Status::default()
    }
}

pub(super) fn of_gateway(runtime: &Runtime, setup: &Setup) -> Status {
    let Runtime { engine, links, results, commits, exports, problems, .. } = runtime;
    let (mut status, broker, outputs) = (status(engine), &results.broker, results.outputs.status());
    let (archive, (refused, missed)) = (commits.archive.status(), exports.losses());
    let held = broker.held();
    let connections = || [&broker.connection].into_iter().chain(&links.connection);
    status.dropped.extend(counts([
        (
            "oversize_messages",
            broker.oversize() + links.connection.as_ref().map_or(0, Connection::oversize),
        ),
        ("undecoded_messages", runtime.inputs.undecoded()),
        ("spool_full", broker.spool.dropped),
        ("broker_queue_full", held.dropped),
        ("broker_retained_full", held.not_retained),
        ("output_changes", outputs.iter().map(|it| it.counts.dropped).sum()),
        ("history_unwritten", archive.unwritten_readings),
        ("results_unwritten", archive.unwritten_lines),
        ("history_chunks_cut", archive.journals_cut),
        ("export_refused", refused),
        ("export_segments_missed", missed),
        ("remote_refused", links.commands.refused),
        ("remote_unheard", links.commands.unheard),
    ]));
    status.problems.extend(commits.problems().chain(connections().flat_map(Connection::problems)));
    status.problems.extend(runtime.results.broker.denial());
    status.problems.extend(problems.list(engine, links, runtime.instant));
    status.problems.extend(exports.problems(runtime.instant));
    status.problems.extend(outputs.into_iter().filter_map(|it| {
        Some(format!("an output of query `{}` failed: {}", it.query, it.counts.problem?))
    }));
    Status {
        ready: broker.subscribed && runtime.phase == Phase::Running,
        uptime_s: runtime.started.elapsed().as_secs(),
        broker: broker.view(),
        spool: broker.spool.depth(),
        history_bytes: archive.journal_bytes,
        archive: Some(ArchiveView {
            bytes: archive.reading_bytes + archive.result_bytes + archive.journal_bytes,
            result_bytes: archive.result_bytes,
            max_bytes: runtime.manifest.archive.bytes,
        }),
        timezone: Some(runtime.manifest.timezone.to_string()),
        links: links.usage.views(),
        drift: setup.drift(problems.is_file_edited),
        sensor_gauges: runtime.manifest.metrics.sensor_values,
        probations: setup.decisions.probations.iter().map(|it| it.undo.to_string()).collect(),
        incidents: problems.incidents.iter().cloned().collect(),
        ..status
    }
}

/// The gateways that the engine knows, and its links.
pub fn site(engine @ Engine { overlay, .. }: &Engine) -> Site {
    let nodes = overlay.nodes().into_iter().map(|node| NodeView {
        name: node.name,
        uplink: node.uplink,
        reachable: node.reachable,
        sensors: node.sensors,
    });
    let links = overlay.links().into_iter().map(|link| LinkView {
        protocol: engine.protocol(&link.neighbour),
        neighbour: link.neighbour,
        online: link.up,
        readings_sent: link.sent.readings,
        readings_received: link.received.readings,
        bytes_sent: link.sent.bytes,
        bytes_received: link.received.bytes,
        spool: Depth { messages: link.spooled_readings, bytes: link.spooled_bytes },
    });
    Site { node: overlay.config().node.clone(), nodes: nodes.collect(), links: links.collect() }
}
