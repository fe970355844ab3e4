//! The flags that change single settings of Flight Recorder.

use jlume_control::recorder::Settings;

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Change one Flight Recorder setting, as in jdk.FileRead#threshold=1ms; may repeat
    #[arg(long = "set", value_name = "EVENT#SETTING=VALUE", value_parser = parse_change)]
    changes: Vec<[String; 3]>,
    /// Count and time the calls of these methods, as in shop.Cart::total;shop.Store (JDK 25)
    #[arg(long, value_name = "FILTER")]
    method_timing: Option<String>,
    /// Record each call of these methods, with its stack (JDK 25)
    #[arg(long, value_name = "FILTER")]
    method_trace: Option<String>,
}

impl ChangeArgs {
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        if let Some(filter) = &self.method_timing {
            settings.enable("jdk.MethodTiming", &[("filter", filter), ("period", "endChunk")]);
        }
        if let Some(filter) = &self.method_trace {
            settings.enable("jdk.MethodTrace", &[("filter", filter), ("threshold", "0 ms"), ("stackTrace", "true")]);
        }
        self.changes.iter().for_each(|[event, setting, value]| settings.set(event, setting, value));
        settings
    }
}

fn parse_change(text: &str) -> Result<[String; 3], &'static str> {
    let parts = text.split_once('=').and_then(|(key, value)| Some((key.split_once('#')?, value)));
    let parts = parts.filter(|((event, setting), _)| !event.is_empty() && !setting.is_empty());
    let ((event, setting), value) = parts.ok_or("write EVENT#SETTING=VALUE, as in jdk.FileRead#threshold=1ms")?;
    // JDK 8 and 11 silently ignore a time that has no space before its unit.
    let (number, unit) = value.split_at(value.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let is_time = !number.is_empty() && ["ns", "us", "ms", "s", "m", "h", "d"].contains(&unit);
    Ok([event.to_owned(), setting.to_owned(), if is_time { format!("{number} {unit}") } else { value.to_owned() }])
}
