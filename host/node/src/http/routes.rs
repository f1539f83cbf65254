//! The routes. Each turns an HTTP request into a [`Request`] or a [`Stream`].

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, delete, get, post, put};
use axum::{Json, Router};
use bytes::Bytes;
use isotherm_bundles::{Bundle, Capability};
use isotherm_core::Span;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore};

use super::limits::Limits;
use super::refusal::{self, Refusal};
use super::worker::work;
use super::{Admission, BACKUP_TYPE, PREFIX, body, guard, history, metrics, stream};
use crate::api::{self, Backend, Packed, Problem, ProblemKind, Request, Status, Stream, Unsent};
use crate::links::commands::MAX_ENVELOPE;
use crate::manifest::Manifest;

type Answer = Result<Response, Refusal>;
pub(super) type Api = State<Arc<Shared>>;

pub(super) struct Shared {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) limits: Limits,
    streams: Arc<Semaphore>,
    pub(super) scans: Arc<Semaphore>,
    /// Bundles, manifests and imports are large, so one is in memory at a time.
    pub(super) upload: Mutex<()>,
    /// Views are made one at a time, so that no crowd of callers can keep the node busy.
    looking: Mutex<()>,
    /// Checks of health have a queue of their own, and so never wait long.
    checking: Mutex<()>,
    unsent: Unsent,
}

pub(super) fn all(
    admission: Admission,
    backend: Arc<dyn Backend>,
    extra: Router,
    limits: Limits,
) -> Router {
    let shared = Arc::new(Shared {
        backend,
        limits,
        streams: Arc::new(Semaphore::new(limits.streams)),
        scans: Arc::new(Semaphore::new(limits.scans)),
        upload: Mutex::default(),
        looking: Mutex::default(),
        checking: Mutex::default(),
        unsent: Unsent::new(limits.unsent),
    });
    let own = table().into_iter().fold(Router::new(), |own, (path, route)| own.route(&path, route));
    own.with_state(shared)
        .nest(PREFIX, extra)
        .merge(isotherm_dashboard::routes())
        .layer(map_response(refusal::as_problem))
        .layer(from_fn_with_state(limits.answer, guard::time))
        .layer(from_fn_with_state(Arc::new(admission), guard::token))
        .layer(map_response(guard::headers))
}

pub(super) fn table() -> Vec<(String, MethodRouter<Arc<Shared>>)> {
    let plain = |request: Request| |api| look(api, request);
    let named = |request: fn(String) -> Request| move |api, Path(name)| ask(api, request(name));
    let api = [
        ("/openapi.json", get(description)),
        ("/status", get(plain(Request::Status))),
        ("/site", get(plain(Request::Site))),
        ("/site/sensors", get(plain(Request::Glance))),
        ("/nodes/{node}", delete(named(|node| Request::Forget { node }))),
        ("/nodes/{node}/relay", post(relay)),
        ("/probations", get(plain(Request::Probations))),
        ("/pending", get(plain(Request::Pending)).post(leave)),
        ("/pending/{id}", delete(named(|id| Request::CancelPending { id }))),
        ("/manifest", get(plain(Request::Manifest)).put(|api, body| apply(api, false, body))),
        // Not a parameter, which release 0.1.0 would ignore.
        ("/manifest/exact", put(|api, body| apply(api, true, body))),
        ("/manifest/diff", post(compare)),
        ("/backup", get(back_up)),
        ("/sensors", get(plain(Request::Sensors))),
        ("/sensors/{sensor}", delete(named(|sensor| Request::ForgetSensor { sensor }))),
        ("/sensors/{sensor}/readings", get(named(|sensor| Request::Recent { sensor }))),
        ("/readings/stream", get(|api| follow(api, Stream::Readings))),
        ("/queries", get(plain(Request::Queries)).post(add_query)),
        (
            "/queries/{name}",
            get(named(|name| Request::Explain { name }))
                .put(edit_query)
                .delete(named(|name| Request::RemoveQuery { name })),
        ),
        ("/queries/{name}/results", get(results)),
        ("/queries/{name}/stream", get(watch)),
        ("/queries/{name}/swap", post(swap)),
        ("/queries/{name}/promote", post(named(|name| Request::Promote { name }))),
        ("/queries/{name}/cancel", post(named(|name| Request::Cancel { name }))),
        ("/queries/{name}/outputs/test", post(named(|name| Request::TestOutputs { name }))),
        ("/alarms", get(plain(Request::Alarms))),
        ("/alarms/{name}/ack", post(acknowledge)),
        ("/silences", post(silence).delete(unsilence)),
        ("/history/actions", get(history::actions)),
        ("/history/readings", get(history::readings)),
        ("/history/latest", get(history::latest)),
        ("/history/series", get(history::series)),
        ("/history/sensors", get(history::sensors)),
        ("/history/query", get(history::query)),
        ("/history/queries/{name}/results", get(history::results)),
        ("/history/queries/{name}/states", get(history::states)),
        ("/history/import", post(history::import)),
        ("/bundles", get(plain(Request::Bundles)).post(install).put(update)),
        ("/bundles/{bundle}", delete(named(|bundle| Request::Uninstall { bundle }))),
        ("/bundles/{bundle}/start", post(named(|bundle| Request::Start { bundle }))),
        ("/bundles/{bundle}/stop", post(named(|bundle| Request::Stop { bundle }))),
        ("/bundles/{bundle}/rollback", post(named(|bundle| Request::Rollback { bundle }))),
    ];
    let open = [("/healthz".to_owned(), get(health)), ("/metrics".to_owned(), get(measure))];
    api.into_iter().map(|(path, route)| (format!("{PREFIX}{path}"), route)).chain(open).collect()
}

async fn ask(api: Api, request: Request) -> Answer {
    let json = Box::<str>::from(api.backend.call(request).await?);
    Ok(send(&api, "application/json", json.into())?)
}

async fn look(api: Api, request: Request) -> Answer {
    let _turn = api.looking.lock().await;
    ask(api.clone(), request).await
}

fn send(api: &Api, media_type: &'static str, text: String) -> Result<Response, Problem> {
    let body = match text.len() {
        ..=Limits::SMALL_ANSWER => Bytes::from(text),
        _ => api.unsent.hold(text.into()).map_err(|_| {
            let message = "too many large answers wait for clients that do not read them";
            Problem::new(ProblemKind::Unavailable, message).with_help("try again in a minute")
        })?,
    };
    Ok(([(header::CONTENT_TYPE, media_type)], body).into_response())
}

async fn view<T: DeserializeOwned>(api: &Api, request: Request) -> Result<T, Problem> {
    api::read(&api.backend.call(request).await?)
}

async fn description() -> Result<Json<Value>, Problem> {
    let description = serde_yaml::from_str(include_str!("openapi.yaml"));
    Ok(Json(description.map_err(|error| Problem::new(ProblemKind::Failed, error))?))
}

async fn health(api: Api) -> Result<&'static str, Problem> {
    let _turn = api.checking.lock().await;
    match view(&api, Request::Status).await {
        Ok(Status { ready: true, .. }) => Ok("ok\n"),
        _ => Err(Problem::new(ProblemKind::Unavailable, "the gateway is not ready")
            .with_help("`isotherm status` says why")),
    }
}

async fn measure(api: Api) -> Result<impl IntoResponse, Problem> {
    let _turn = api.looking.lock().await;
    let status: Status = view(&api, Request::Status).await?;
    let queries: Vec<_> = view(&api, Request::Queries).await?;
    let site = view(&api, Request::Site).await?;
    let sensors = match status.sensor_gauges {
        true => view(&api, Request::Sensors).await?,
        false => Vec::new(),
    };
    send(&api, metrics::CONTENT_TYPE, metrics::page(&status, &queries, &site, &sensors))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `sql`")]
struct NewQuery {
    name: String,
    sql: String,
}

async fn add_query(api: Api, body: Body) -> Result<impl IntoResponse, Refusal> {
    let NewQuery { name, sql } = body::json(body, api.limits.stall).await?;
    Ok((StatusCode::CREATED, ask(api, Request::AddQuery { name, sql }).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `sql`")]
struct NewText {
    sql: String,
}

async fn edit_query(api: Api, Path(name): Path<String>, body: Body) -> Answer {
    let NewText { sql } = body::json(body, api.limits.stall).await?;
    ask(api, Request::EditQuery { name, sql }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `clauses`")]
struct Swap {
    clauses: String,
    #[serde(default)]
    shadow: bool,
}

async fn swap(api: Api, Path(name): Path<String>, body: Body) -> Answer {
    let Swap { clauses, shadow } = body::json(body, api.limits.stall).await?;
    ask(api, Request::Swap { name, clauses, shadow }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object, perhaps with `keys` and `note`")]
struct Acknowledgement {
    #[serde(default)]
    keys: Vec<String>,
    note: Option<String>,
}

async fn acknowledge(api: Api, Path(name): Path<String>, body: Body) -> Answer {
    let (keys, note) = match body.is_end_stream() {
        true => Default::default(),
        false => body::json(body, api.limits.stall)
            .await
            .map(|it: Acknowledgement| (it.keys, it.note))?,
    };
    ask(api, Request::Acknowledge { name, keys, note }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `for`")]
struct NewSilence {
    name: Option<String>,
    r#where: Option<String>,
    r#for: Span,
    note: Option<String>,
}

async fn silence(api: Api, body: Body) -> Result<impl IntoResponse, Refusal> {
    let NewSilence { name, r#where: condition, r#for: length, note } =
        body::json(body, api.limits.stall).await?;
    Ok((StatusCode::CREATED, ask(api, Request::Silence { name, condition, length, note }).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OldSilence {
    name: Option<String>,
    r#where: Option<String>,
    note: Option<String>,
}

async fn unsilence(
    api: Api,
    Query(OldSilence { name, r#where, note }): Query<OldSilence>,
) -> Answer {
    ask(api, Request::Unsilence { name, condition: r#where, note }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Since {
    after: Option<u64>,
}

async fn results(api: Api, Path(name): Path<String>, Query(since): Query<Since>) -> Answer {
    ask(api, Request::Results { name, after: since.after }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    #[serde(default)]
    restate: bool,
}

async fn watch(
    api: Api,
    Path(name): Path<String>,
    Query(Opening { restate }): Query<Opening>,
) -> Result<Response, Problem> {
    follow(api, Stream::Results { name, restate }).await
}

async fn follow(api: Api, stream: Stream) -> Result<Response, Problem> {
    let seat = api.streams.clone().try_acquire_owned().map_err(|_| {
        let message = format!("{} streams are open already", api.limits.streams);
        Problem::new(ProblemKind::Unavailable, message)
            .with_help("close one, or subscribe to the results over MQTT")
    })?;
    Ok(stream::respond(api.backend.open(stream).await?, api.limits.quiet, seat))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grants {
    #[serde(default, deserialize_with = "between_commas")]
    grant: Vec<Capability>,
}

fn between_commas<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Capability>, D::Error> {
    let one = |name: &str| {
        let name: value::StrDeserializer<D::Error> = name.into_deserializer();
        Capability::deserialize(name)
    };
    String::deserialize(list)?.split_terminator(',').map(one).collect()
}

async fn install(
    api: Api,
    Query(Grants { grant: grants }): Query<Grants>,
    body: Body,
) -> Result<impl IntoResponse, Refusal> {
    let done = upload(api, body, |packed| Request::Install { packed, grants }).await?;
    Ok((StatusCode::CREATED, done))
}

async fn update(api: Api, Query(Grants { grant: grants }): Query<Grants>, body: Body) -> Answer {
    upload(api, body, |packed| Request::Update { packed, grants }).await
}

async fn upload(api: Api, body: Body, request: impl FnOnce(Packed) -> Request) -> Answer {
    let _turn = api.upload.lock().await;
    let bytes = body::bytes(body, Bundle::MAX_PACKED, api.limits.stall).await?;
    ask(api.clone(), request(Packed(bytes.into()))).await
}

async fn relay(api: Api, Path(node): Path<String>, body: Body) -> Answer {
    let envelope = body::bytes(body, MAX_ENVELOPE, api.limits.stall).await?;
    ask(api, Request::Relay { node, envelope: Packed(envelope.into()) }).await
}

async fn leave(api: Api, body: Body) -> Result<impl IntoResponse, Refusal> {
    Ok((StatusCode::CREATED, upload(api, body, |change| Request::Leave { change }).await?))
}

async fn apply(api: Api, exact: bool, body: Body) -> Answer {
    with_manifest(api, body, |manifest| Request::Apply { manifest, exact }).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Exactness {
    #[serde(default)]
    exact: bool,
}

async fn compare(api: Api, Query(Exactness { exact }): Query<Exactness>, body: Body) -> Answer {
    with_manifest(api, body, |manifest| Request::Compare { manifest, exact }).await
}

async fn with_manifest(api: Api, body: Body, request: impl FnOnce(String) -> Request) -> Answer {
    let _turn = api.upload.lock().await;
    let manifest = body::text(body, Manifest::MAX_BYTES, api.limits.stall).await?;
    ask(api.clone(), request(manifest)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Extent {
    archive: Option<bool>,
}

async fn back_up(api: Api, Query(Extent { archive }): Query<Extent>) -> Result<Response, Problem> {
    let backup = api.backend.backup(archive.unwrap_or(true)).await?;
    work(&api, BACKUP_TYPE, |_, out| backup.write(out)).await
}
