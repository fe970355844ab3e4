//! What every request passes: the token, the check on other sites, the audit line and the protective headers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{self, Request};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

use crate::refusal::Refusal;
use crate::{State, lock};

pub(super) const PAGE: Html<&str> = Html(include_str!("page.html"));

/// The status in the audit line of a request whose client went away.
const CLIENT_LEFT: u16 = 499;
const MOST_AUDIT_CHARS: usize = 500;
/// Other parameters are not logged, as they may be somebody's secret.
const AUDITED: [&str; 8] = ["seconds", "event", "hertz", "format", "service", "pid", "from", "to"];
const HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; \
         frame-src blob:; base-uri 'none'; form-action 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(super) async fn guard(state: extract::State<Arc<State>>, request: Request, next: Next) -> Response {
    let mut audit = Audit { request: describe(&request), state: state.0, start: Instant::now(), status: CLIENT_LEFT };
    let (path, headers) = (request.uri().path(), request.headers());
    let has_token = text(headers, "authorization").is_some_and(|given| audit.state.token.is_in(given));
    let mut response = if !has_token && path != "/healthz" {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        let refusal = Refusal(StatusCode::UNAUTHORIZED, "send the header `Authorization: Bearer TOKEN`".to_owned());
        // The page holds no data, and asks for the token.
        if path == "/" { (refusal.0, challenge, PAGE).into_response() } else { (challenge, refusal).into_response() }
    } else if is_cross_site(headers) {
        Refusal(StatusCode::FORBIDDEN, "pages of other sites may not use this server".to_owned()).into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    audit.status = response.status().as_u16();
    response
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The browser's own word comes first, because a proxy may have changed `Host`.
fn is_cross_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(headers, "host")),
        (None, None) => false,
    }
}

fn describe(request: &Request) -> String {
    let peer = request.extensions().get::<SocketAddr>().map(SocketAddr::to_string).unwrap_or_default();
    let is_audited = |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| AUDITED.contains(&name));
    let query: Vec<_> = request.uri().query().unwrap_or_default().split('&').filter(is_audited).collect();
    let mark = if query.is_empty() { "" } else { "?" };
    format!("{peer} {} {}{mark}{}", request.method(), request.uri().path(), query.join("&"))
}

/// Writes its line when dropped, so also for a request that is abandoned.
struct Audit {
    state: Arc<State>,
    request: String,
    start: Instant,
    status: u16,
}

impl Drop for Audit {
    fn drop(&mut self) {
        *lock(&self.state.tally.requests).entry(self.status).or_default() += 1;
        let request: String = self.state.token.redact(&self.request).chars().take(MOST_AUDIT_CHARS).collect();
        let (now, millis) = (jiff::Timestamp::now(), self.start.elapsed().as_millis());
        (self.state.log)(&format!("audit {now:.3} {request} {} {millis}ms", self.status));
    }
}
