//! The routes. Whatever reads procfs or the disk, or computes, runs on a blocking thread.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{self, Path, Query, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jlume_capture::dump::{self, Dump};
use jlume_capture::listing::Listed;
use jlume_formats::duration;
use jlume_formats::{DIFF_FORMATS, Format};
use jlume_model::{Profile, Timestamp};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{MOST_READERS, PATIENCE, guard, openapi, render};
use crate::config::{Event, Limits};
use crate::recordings::{self, seconds};
use crate::refusal::Refusal;
use crate::sampler::{Sink, Want};
use crate::share::Sum;
use crate::{State, chunks, lock, metrics};

pub(super) const DEFAULT_SECONDS: u64 = 30;
pub(super) const DEFAULT_HERTZ: NonZeroU32 = NonZeroU32::new(99).unwrap();
const DEFAULT_STRETCH: Duration = Duration::from_secs(900);
const MOST_BODY_BYTES: usize = 4096;

type Shared = extract::State<Arc<State>>;
type Answer = Result<Response, Refusal>;
type InPath<T> = Result<Path<T>, PathRejection>;
type InQuery<T> = Result<Query<T>, QueryRejection>;

impl From<PathRejection> for Refusal {
    fn from(_: PathRejection) -> Self {
        Self::invalid("the path needs a pid from /v1/targets, or an id from /v1/recordings")
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid(rejection.body_text().replace("Failed to deserialize query string", "wrong parameters"))
    }
}

pub(super) fn router(state: Arc<State>) -> Router {
    let routes = Router::new()
        .route("/", get(async || guard::PAGE))
        .route("/healthz", get(async || "ok\n"))
        .route("/openapi.json", get(async |state: Shared| Json(openapi::description(&state.config.limits))))
        .route("/metrics", get(metrics))
        .route("/v1/targets", get(targets))
        .route("/v1/targets/{pid}/profile", get(profile))
        .route("/v1/targets/{pid}/threads", get(threads))
        .route("/v1/recordings", get(async |state: Shared| Json(state.recordings.list())).post(start))
        .route("/v1/recordings/{id}", get(download).delete(delete))
        .route("/v1/recordings/{id}/stop", post(stop))
        .route("/v1/services", get(services))
        .route("/v1/history", get(history))
        .route("/v1/history/diff", get(diff))
        .method_not_allowed_fallback(async || {
            Refusal(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method; see the header Allow".to_owned())
        })
        .fallback(async || Refusal::not_found("there is no such route; /openapi.json lists them"))
        .with_state(state.clone());
    Router::new().fallback_service(routes).layer(axum::middleware::from_fn_with_state(state, guard::guard))
}

async fn blocking<T: Send + 'static>(
    state: &Arc<State>,
    work: impl FnOnce(&Arc<State>) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let state = state.clone();
    tokio::task::spawn_blocking(move || work(&state)).await.map_err(Refusal::internal)?
}

/// Work whose memory grows with the data waits a while for its turn.
async fn reading(state: &Arc<State>, work: impl FnOnce(&Arc<State>) -> Answer + Send + 'static) -> Answer {
    let Ok(Ok(permit)) = tokio::time::timeout(PATIENCE, state.readers.clone().acquire_owned()).await else {
        return Err(Refusal(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{MOST_READERS} answers are being computed; try again"),
        ));
    };
    blocking(state, move |state| (work(state), permit).0).await
}

fn capture_permit(captures: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Refusal> {
    captures.clone().try_acquire_owned().map_err(|_| {
        let reason = "as many profiles and recordings run as limits.concurrent allows; try again, or stop one";
        Refusal(StatusCode::TOO_MANY_REQUESTS, reason.to_owned())
    })
}

fn want(
    event: Event,
    hertz: Option<NonZeroU32>,
    seconds: u64,
    most: Duration,
    limits: &Limits,
) -> Result<Want, Refusal> {
    if !(1..=most.as_secs()).contains(&seconds) {
        return Err(Refusal::invalid(format!("seconds must be from 1 to {}", most.as_secs())));
    }
    let hertz = hertz.unwrap_or(DEFAULT_HERTZ.min(limits.hertz));
    if hertz > limits.hertz {
        return Err(Refusal::invalid(format!("hertz must be from 1 to {}", limits.hertz)));
    }
    Ok(Want { event, hertz, duration: Some(Duration::from_secs(seconds)), fallback: true })
}

async fn metrics(state: Shared) -> Answer {
    let text = blocking(&state, |state| Ok(metrics::text(state))).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

async fn targets(state: Shared) -> Result<Json<Vec<Value>>, Refusal> {
    let list = |state: &Arc<State>| {
        let described = state.targets.scan().into_iter().filter_map(|target| {
            let mut fields = json!(Listed::of(target.java.clone())?);
            (fields["service"], fields["started"]) = (json!(target.service), json!(target.identity.1));
            Some(fields)
        });
        Ok(Json(described.collect()))
    };
    blocking(&state, list).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProfileQuery {
    seconds: Option<u64>,
    #[serde(default)]
    event: Event,
    hertz: Option<NonZeroU32>,
    format: Option<String>,
    started: Option<u64>,
}

/// Gathers a profile for a client that waits. The permit is held until the sampler has let go.
struct Gatherer {
    sum: Arc<Mutex<Sum>>,
    _permit: Arc<OwnedSemaphorePermit>,
}

impl Sink for Gatherer {
    fn add(&mut self, piece: Profile) -> Result<(), Refusal> {
        lock(&self.sum).add(&piece);
        Ok(())
    }
}

async fn profile(state: Shared, pid: InPath<u32>, query: InQuery<ProfileQuery>) -> Answer {
    let (Path(pid), Query(query), limits) = (pid?, query?, &state.config.limits);
    let seconds = query.seconds.unwrap_or(DEFAULT_SECONDS.min(limits.profile_time.0.as_secs()));
    let want = want(query.event, query.hertz, seconds, limits.profile_time.0, limits)?;
    let format = render::format(query.format.as_deref(), &Format::ALL)?;
    // The permit comes first, so that a flood is refused without a look at the target.
    let (sum, permit) = (Arc::<Mutex<Sum>>::default(), Arc::new(capture_permit(&state.captures)?));
    let target = blocking(&state, move |state| state.targets.get(pid, query.started)).await?;
    let subscription = state.samplers.subscribe(&target, want, Gatherer { sum: sum.clone(), _permit: permit.clone() });
    subscription.finished().await?;
    blocking(&state, move |_| (render::profile(&lock(&sum).profile, want.event, format, &target.service), permit).0)
        .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThreadsQuery {
    format: Option<DumpFormat>,
    started: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum DumpFormat {
    Text,
    Json,
}

async fn threads(state: Shared, pid: InPath<u32>, query: InQuery<ThreadsQuery>) -> Answer {
    let (Path(pid), Query(query)) = (pid?, query?);
    reading(&state, move |state| {
        let dump = Dump::take(&state.targets.get(pid, query.started)?.java.process, dump::VIRTUAL_THREADS)?;
        Ok(match query.format {
            Some(DumpFormat::Json) => Json(dump).into_response(),
            Some(DumpFormat::Text) | None => dump.to_string().into_response(),
        })
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewRecording {
    pid: u32,
    started: Option<u64>,
    seconds: Option<u64>,
    #[serde(default)]
    event: Event,
    hertz: Option<NonZeroU32>,
}

/// To JSON Schema, `60.0` is an integer too.
fn with_integers(mut fields: Map<String, Value>) -> Value {
    for value in fields.values_mut().filter(|value| value.is_f64()) {
        if let Some(number) = value.as_f64().filter(|number| *number == *number as u64 as f64) {
            *value = json!(number as u64);
        }
    }
    fields.into()
}

async fn start(state: Shared, request: Request) -> Answer {
    let body = tokio::time::timeout(PATIENCE, axum::body::to_bytes(request.into_body(), MOST_BODY_BYTES)).await;
    let body = body.map_err(|_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body did not arrive".to_owned()))?;
    let too_large = |_| Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("the body may have {MOST_BODY_BYTES} bytes"));
    let fields = serde_json::from_slice(&body.map_err(too_large)?).map(with_integers);
    let new: NewRecording = fields.and_then(serde_json::from_value).map_err(|error| {
        Refusal::invalid(format!("the body must be JSON such as {{\"pid\": 1234, \"seconds\": 60}}: {error}"))
    })?;
    let (limits, most) = (&state.config.limits, state.config.limits.recording_time.0);
    let want = want(new.event, new.hertz, new.seconds.unwrap_or(most.as_secs()), most, limits)?;
    let begin = move |state: &Arc<State>| {
        let target = state.targets.get(new.pid, new.started)?;
        recordings::start(state, &target, want, capture_permit(&state.captures)?)
    };
    let (id, subscription) = blocking(&state, begin).await?;
    if let Err(refusal) = subscription.started().await {
        return blocking(&state, move |state| state.recordings.delete(&id).and(Err(refusal))).await;
    }
    let location = [(header::LOCATION, format!("/v1/recordings/{id}"))];
    Ok((StatusCode::CREATED, location, Json(state.recordings.get(&id)?.0)).into_response())
}

async fn stop(state: Shared, id: InPath<String>) -> Answer {
    let Path(id) = id?;
    state.recordings.stop(&id);
    if let Some(subscription) = state.recordings.get(&id)?.1 {
        // The description says how it ended.
        let _ = subscription.finished().await;
    }
    Ok(Json(state.recordings.get(&id)?.0).into_response())
}

async fn delete(state: Shared, id: InPath<String>) -> Result<StatusCode, Refusal> {
    let Path(id) = id?;
    blocking(&state, move |state| state.recordings.delete(&id)).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DownloadQuery {
    format: Option<String>,
    event: Option<Event>,
}

async fn download(state: Shared, id: InPath<String>, query: InQuery<DownloadQuery>) -> Answer {
    let (Path(id), Query(query)) = (id?, query?);
    let format = render::format(query.format.as_deref().or(Some("jfr")), &Format::ALL)?;
    reading(&state, move |state| {
        let (recording, bytes) = (state.recordings.get(&id)?.0, state.recordings.contents(&id)?);
        if format == Format::Jfr {
            return Ok(render::file(bytes, format, &recording.service));
        }
        let profile = chunks::read(&[&bytes], None).map_err(Refusal::internal)?.unwrap_or_default();
        render::profile(&profile, query.event.unwrap_or(recording.event), format, &recording.service)
    })
    .await
}

async fn services(state: Shared) -> Result<Json<Vec<Value>>, Refusal> {
    let list = |state: &Arc<State>| {
        let described = state.history.services().filter_map(|(service, files)| {
            let (from, to) = (files.first()?.time.start, files.iter().map(|file| file.time.end).max()?);
            let bytes: u64 = files.iter().map(|file| file.bytes).sum();
            Some(json!({ "service": service, "from": seconds(from), "to": seconds(to), "bytes": bytes }))
        });
        Ok(Json(described.collect()))
    };
    blocking(&state, list).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HistoryQuery {
    service: String,
    from: Option<String>,
    to: Option<String>,
    pid: Option<u32>,
    #[serde(default)]
    event: Event,
    format: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DiffQuery {
    service: String,
    from: Option<String>,
    to: Option<String>,
    base_service: Option<String>,
    base_from: Option<String>,
    base_to: Option<String>,
    #[serde(default)]
    event: Event,
    format: Option<String>,
}

fn earlier(time: Timestamp, by: Duration) -> Timestamp {
    Timestamp::from_nanos(time.nanos().saturating_sub(by.as_nanos() as u64))
}

/// Reads `now`, `-15m`, seconds since 1970 or an RFC 3339 time.
fn moment(text: &str, now: Timestamp) -> Result<Timestamp, Refusal> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| Regex::new(openapi::TIME).expect("the pattern is valid"));
    let ago = || Some(earlier(now, duration::parse(text.strip_prefix('-')?).ok()?));
    let unix = || Some(Timestamp::from_nanos(0).after(Duration::try_from_secs_f64(text.parse().ok()?).ok()?));
    // A query turns the `+` of an offset into a space.
    let dated = || {
        Some(text.replace(' ', "+").parse::<jiff::Timestamp>().ok()?.as_nanosecond().clamp(0, u64::MAX.into()) as u64)
    };
    let moment =
        (text == "now").then_some(now).or_else(ago).or_else(unix).or_else(|| dated().map(Timestamp::from_nanos));
    moment
        .filter(|_| FORMS.is_match(text))
        .ok_or_else(|| Refusal::invalid("write a time as now, -15m, seconds since 1970 or 2027-01-31T12:00:00Z"))
}

/// The time from `from` to `to`. By default it has `length`, and ends at `end`.
fn stretch([from, to]: [&Option<String>; 2], end: Timestamp, length: Duration) -> Result<Range<Timestamp>, Refusal> {
    let now = Timestamp::now();
    let end = to.as_ref().map_or(Ok(end), |to| moment(to, now))?;
    Ok(from.as_ref().map_or(Ok(earlier(end, length)), |from| moment(from, now))?..end)
}

async fn history(state: Shared, query: InQuery<HistoryQuery>) -> Answer {
    let Query(query) = query?;
    let format = render::format(query.format.as_deref(), &Format::ALL)?;
    let range = stretch([&query.from, &query.to], Timestamp::now(), DEFAULT_STRETCH)?;
    reading(&state, move |state| {
        let profile = state.history.read(&query.service, query.pid, query.event, &range)?;
        render::profile(&profile, query.event, format, profile.provenance.target.as_deref().unwrap_or_default())
    })
    .await
}

async fn diff(state: Shared, query: InQuery<DiffQuery>) -> Answer {
    let Query(query) = query?;
    let format = render::format(query.format.as_deref(), &DIFF_FORMATS)?;
    let after = stretch([&query.from, &query.to], Timestamp::now(), DEFAULT_STRETCH)?;
    let before = stretch([&query.base_from, &query.base_to], after.start, after.end.since(after.start))?;
    reading(&state, move |state| {
        let read = |service, range| state.history.read(service, None, query.event, range);
        let base = query.base_service.as_ref().unwrap_or(&query.service);
        render::diff(&[read(base, &before)?, read(&query.service, &after)?], query.event, format)
    })
    .await
}
