//! Profiles and diffs as responses.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use jlume_analysis::Diff;
use jlume_formats::{Caption, Format, WriteOptions};
use jlume_model::Profile;

use crate::config::Event;
use crate::refusal::Refusal;

pub(super) fn media_type(format: Format) -> &'static str {
    match format {
        Format::Html => "text/html; charset=utf-8",
        Format::Svg => "image/svg+xml",
        Format::Collapsed => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    }
}

/// The format that a request names among those `offered`, or else the first of them.
pub(super) fn format(name: Option<&str>, offered: &[Format]) -> Result<Format, Refusal> {
    offered.iter().copied().find(|format| name.is_none_or(|name| name == format.name())).ok_or_else(|| {
        let names: Vec<_> = offered.iter().map(|format| format.name()).collect();
        Refusal::invalid(format!("format must be one of {}", names.join(", ")))
    })
}

pub(super) fn file(bytes: impl IntoResponse, format: Format, service: &str) -> Response {
    let stem: String = service.chars().filter(char::is_ascii).collect();
    let disposition = format!("inline; filename=\"{stem}.{}\"", format.name());
    ([(header::CONTENT_TYPE, media_type(format)), (header::CONTENT_DISPOSITION, &disposition)], bytes).into_response()
}

pub(super) fn profile(profile: &Profile, event: Event, format: Format, service: &str) -> Result<Response, Refusal> {
    let options = WriteOptions { event: event.table().map(str::to_owned), ..WriteOptions::default() };
    let mut bytes = Vec::new();
    jlume_formats::write(profile, format, &options, &mut bytes)?;
    Ok(file(bytes, format, service))
}

pub(super) fn diff([before, after]: &[Profile; 2], event: Event, format: Format) -> Result<Response, Refusal> {
    let empty = || Refusal::conflict("one of the two ranges has no samples; widen it");
    let later = event.table().map_or_else(|| after.main_table(), |name| after.table(name)).ok_or_else(empty)?;
    let earlier = before.table(&later.event.name).ok_or_else(empty)?;
    let diff = Diff::new((before, earlier), (after, later), None, &[]);
    let diff = diff.map_err(|error| Refusal::conflict(error.to_string()))?;
    let describe = |word: &str, profile: &Profile| {
        let [start, end] =
            [profile.provenance.start, profile.provenance.end].map(|time| time.map(crate::date).unwrap_or_default());
        format!("{word}: {} from {start} to {end}.", profile.provenance.target.as_deref().unwrap_or_default())
    };
    let title = after.provenance.target.clone().unwrap_or_default();
    let caption = Caption { title, summary: vec![describe("Before", before), describe("After", after)] };
    let mut bytes = Vec::new();
    jlume_formats::write_diff(&diff, &caption, format, &mut bytes)?;
    Ok(file(bytes, format, "diff"))
}
