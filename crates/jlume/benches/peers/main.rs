//! jlume beside its peers. `cargo bench` runs every suite, and `cargo bench -- NAME...` only those.

mod file_commands;
mod flight_recorder;
mod growth;
mod jfr_convert;
mod jfr_tool;
mod live_commands;
mod native_image;
mod perf_data;
mod perf_script;
mod sampling;
mod server;
mod soak;
mod viewer;
mod waiting;

const SUITES: &[(&str, fn())] = &[
    ("pause", sampling::pause),
    ("cost", sampling::cost),
    ("whole-stacks", sampling::whole_stacks),
    ("inlining", sampling::inlining),
    ("wall", waiting::wall),
    ("threads", waiting::threads),
    ("jfr-tool", jfr_tool::suite),
    ("flight-recorder", flight_recorder::suite),
    ("jfr-convert", jfr_convert::suite),
    ("native-image", native_image::suite),
    ("perf-data", perf_data::suite),
    ("perf-script", perf_script::suite),
    ("server", server::suite),
    ("server-routes", server::routes),
    ("viewer", viewer::suite),
    ("file-commands", file_commands::suite),
    ("live-commands", live_commands::suite),
    ("soak", soak::suite),
];

/// How long a suite that watches memory runs.
fn seconds(default: u64) -> u64 {
    std::env::var("JLUME_BENCH_SECONDS").map_or(default, |text| text.parse().expect("a number of seconds"))
}

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, suite) in SUITES {
        if wanted.is_empty() || wanted.iter().any(|arg| arg == name) {
            println!("\n## {name}\n");
            suite();
        }
    }
}
