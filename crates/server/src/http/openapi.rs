//! The OpenAPI description, with this server's own limits in it.

use jlume_formats::{DIFF_FORMATS, Format};
use serde_json::{Map, Value, json};

use super::render::media_type;
use super::routes::{DEFAULT_HERTZ, DEFAULT_SECONDS};
use crate::config::{Event, Limits};

/// The forms of a time. Only these are taken, so that the description and the server agree.
pub(super) const TIME: &str = concat!(
    r"^(now|-[0-9]{1,3}d|-[0-9]{1,4}h|-[0-9]{1,6}[ms]|[0-9]{1,10}(\.[0-9]{1,9})?|",
    r"([12][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|",
    r"([12][0-9](0[48]|[2468][048]|[13579][26])|2000)-02-29)T([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]{1,9})?",
    r"(Z|[+ -]([01][0-9]|2[0-3]):[0-5][0-9]))$"
);

const REFUSALS: [(&str, &str); 9] = [
    ("400", "A parameter is wrong, or beyond its limit"),
    ("401", "The token is missing or wrong"),
    ("403", "The request comes from a page of another site"),
    ("404", "There is no such target, recording or history"),
    ("408", "The body did not arrive"),
    ("409", "The target, the data or the disk does not allow it"),
    ("413", "The body is too large"),
    ("429", "Too much is in progress"),
    ("500", "jlume failed"),
];

fn whole(least: u64, most: impl Into<u64>) -> Value {
    json!({ "type": "integer", "minimum": least, "maximum": most.into() })
}

fn parameter(place: &str, name: &str, about: &str, schema: &Value) -> Value {
    let is_required = place == "path" || name == "service";
    json!({ "name": name, "in": place, "required": is_required, "description": about, "schema": schema })
}

fn query(name: &str, about: &str, schema: &Value) -> Value {
    parameter("query", name, about, schema)
}

fn format(offered: &[Format], default: Format) -> Value {
    let names: Vec<_> = offered.iter().map(|format| format.name()).collect();
    query("format", "The format of the answer", &json!({ "type": "string", "enum": names, "default": default.name() }))
}

fn files(formats: &[Format]) -> Value {
    formats.iter().map(|format| (media_type(*format).to_owned(), json!({}))).collect::<Map<_, _>>().into()
}

fn named(schema: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{schema}") })
}

fn one(schema: &str) -> Value {
    json!({ "application/json": { "schema": named(schema) } })
}

fn list(schema: &str) -> Value {
    json!({ "application/json": { "schema": { "type": "array", "items": named(schema) } } })
}

fn operation(id: &str, summary: &str, parameters: &[&Value], status: &str, content: Value) -> Value {
    let mut responses = json!({ status: { "description": summary, "content": content } });
    for (status, about) in REFUSALS {
        responses[status] = json!({ "description": about, "content": one("Error") });
    }
    json!({ "operationId": id, "summary": summary, "parameters": parameters, "responses": responses })
}

/// An object that has all of these fields. A type that ends with `?` may be null.
fn object(fields: &[(&str, &str)]) -> Value {
    let schema =
        |kind: &str| kind.strip_suffix('?').map_or(json!({ "type": kind }), |kind| json!({ "type": [kind, "null"] }));
    let properties: Map<_, _> = fields.iter().map(|(name, kind)| ((*name).to_owned(), schema(kind))).collect();
    json!({ "type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties })
}

fn schemas(limits: &Limits) -> Value {
    let or_null = |mut schema: Value| {
        schema["type"] = json!(["integer", "null"]);
        schema
    };
    json!({
        "Error": object(&[("error", "string")]),
        "Target": object(&[
            ("pid", "integer"), ("started", "integer"), ("inner_pid", "integer?"), ("name", "string"),
            ("service", "string"), ("runtime", "string"), ("version", "string?"), ("uid", "integer"),
            ("user", "string"), ("container", "string?"), ("pod", "object?"), ("uptime_seconds", "number"),
            ("cpu_seconds", "number"), ("resident_bytes", "integer"), ("threads", "integer"),
        ]),
        "Recording": object(&[
            ("id", "string"), ("pid", "integer"), ("service", "string"), ("event", "string"), ("state", "string"),
            ("start", "number"), ("end", "number"), ("bytes", "integer"), ("trigger", "string?"), ("error", "string?"),
        ]),
        "Service": object(&[("service", "string"), ("from", "number"), ("to", "number"), ("bytes", "integer")]),
        "NewRecording": {
            "type": "object",
            "required": ["pid"],
            "additionalProperties": false,
            "properties": {
                "pid": whole(0, u32::MAX),
                "started": or_null(whole(0, u64::MAX)),
                "seconds": or_null(whole(1, limits.recording_time.0.as_secs())),
                "hertz": or_null(whole(1, limits.hertz.get())),
                "event": { "type": "string", "enum": Event::NAMES },
            },
        },
    })
}

fn paths(limits: &Limits) -> Value {
    let (text, plain) = (json!({ "type": "string" }), json!({ "text/plain": {} }));
    let pid = parameter("path", "pid", "A process id from /v1/targets", &whole(0, u32::MAX));
    let started = query("started", "From /v1/targets; refuses a later process with the same id", &whole(0, u64::MAX));
    let id = parameter("path", "id", "A recording's id", &json!({ "type": "string", "minLength": 1 }));
    let event = query("event", "What is sampled", &json!({ "type": "string", "enum": Event::NAMES }));
    let seconds =
        query("seconds", &format!("By default {DEFAULT_SECONDS}"), &whole(1, limits.profile_time.0.as_secs()));
    let hertz = query("hertz", &format!("By default {DEFAULT_HERTZ}"), &whole(1, limits.hertz.get()));
    let dump = query("format", "As jstack prints it, or JSON", &json!({ "type": "string", "enum": ["text", "json"] }));
    let (service, base) =
        (query("service", "From /v1/services", &text), query("base_service", "By default the same", &text));
    let process = query("pid", "Only this process of the service", &whole(0, u32::MAX));
    let about = "now, a time ago such as -15m, seconds since 1970, or an RFC 3339 time";
    let time = json!({ "type": "string", "pattern": TIME });
    let [from, to, base_from, base_to] = ["from", "to", "base_from", "base_to"].map(|name| query(name, about, &time));
    let (page, jfr, any) = (format(&Format::ALL, Format::Html), format(&Format::ALL, Format::Jfr), files(&Format::ALL));
    let ranges = [&service, &from, &to, &base, &base_from, &base_to, &event, &format(&DIFF_FORMATS, Format::Html)];
    let get = |id, summary, parameters: &[&Value], content| json!({ "get": operation(id, summary, parameters, "200", content) });
    let mut paths = json!({
        "/healthz": get("health", "Whether the server is up", &[], plain.clone()),
        "/metrics": get("metrics", "Figures of the targets and of jlume, for Prometheus", &[], plain),
        "/openapi.json": get("description", "This description", &[], json!({ "application/json": {} })),
        "/v1/targets": get("listTargets", "The processes that may be profiled", &[], list("Target")),
        "/v1/targets/{pid}/profile":
            get("profile", "A profile of the next seconds", &[&pid, &started, &seconds, &event, &hertz, &page], any.clone()),
        "/v1/targets/{pid}/threads":
            get("threads", "A thread dump", &[&pid, &started, &dump], json!({ "text/plain": {}, "application/json": {} })),
        "/v1/recordings": get("listRecordings", "The recordings, newest first", &[], list("Recording")),
        "/v1/recordings/{id}": get("downloadRecording", "What a recording holds so far", &[&id, &jfr, &event], any.clone()),
        "/v1/recordings/{id}/stop": { "post": operation("stopRecording", "Ends a recording", &[&id], "200", one("Recording")) },
        "/v1/services": get("listServices", "The services that have history", &[], list("Service")),
        "/v1/history": get("history", "A stretch of history", &[&service, &from, &to, &process, &event, &page], any),
        "/v1/history/diff": get("diff", "What changed from the base stretch to the other", &ranges, files(&DIFF_FORMATS)),
    });
    paths["/healthz"]["get"]["security"] = json!([]);
    paths["/v1/recordings"]["post"] = operation("startRecording", "Starts a recording", &[], "201", one("Recording"));
    paths["/v1/recordings"]["post"]["requestBody"] = json!({ "required": true, "content": one("NewRecording") });
    paths["/v1/recordings/{id}"]["delete"] =
        operation("deleteRecording", "Deletes a recording", &[&id], "204", json!({}));
    paths
}

pub(super) fn description(limits: &Limits) -> Value {
    json!({
        "openapi": "3.1.0",
        "info": { "title": "jlume", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths(limits),
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas(limits),
        },
    })
}
