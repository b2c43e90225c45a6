//! The list of analyses and their settings, as text.

use serde_json::Value;

use super::page::*;
use crate::base::units::Bytes;
use crate::findings::{Analyzer, Setting};

impl Document for Vec<Analyzer> {
    fn draw(&self, page: &mut Page) {
        let width = self.iter().map(|analyzer| analyzer.name.len()).max().unwrap_or(0) + 2;
        for analyzer in self {
            let about = format!("{}{}", analyzer.about, other_names(analyzer));
            page.paragraph((BOLD, &format!("{:width$}", analyzer.name)), PLAIN, &about);
        }
        page.blank();
        page.say("`memtrace-analyze analyzers NAME` shows one's settings; --set NAME.KEY=VALUE changes them.");
    }
}

impl Document for Analyzer {
    fn draw(&self, page: &mut Page) {
        page.paragraph(
            (BOLD, &format!("{}: ", self.name)),
            PLAIN,
            &format!("{}{}", self.about, other_names(self)),
        );
        if self.settings.is_empty() {
            page.line("It has no settings.");
        }
        for setting in &self.settings {
            page.blank();
            let (name, default) = (format!("{}.{}", self.name, setting.name), default_of(setting));
            page.spans(&[
                (PLACE, &name),
                (PLAIN, &format!(" = {default}")),
                (DIM, &format!("  ({})", setting.value_type)),
            ]);
            page.paragraph((PLAIN, "    "), PLAIN, &setting.about);
        }
    }
}

fn other_names(analyzer: &Analyzer) -> String {
    let list = |lead, names: &[&str]| match names {
        [] => String::new(),
        [only] if *only == analyzer.name => String::new(),
        names => format!(" {lead} {}.", names.join(", ")),
    };
    let kinds: Vec<_> = analyzer.kinds.iter().map(|kind| kind.word()).collect();
    list("Finds", &kinds) + &list("Also called", analyzer.aliases)
}

fn default_of(setting: &Setting) -> String {
    match (&setting.default, setting.default.as_u64()) {
        (_, Some(bytes)) if setting.value_type == "size" => Bytes(bytes).to_string(),
        (Value::Array(items), _) if !items.is_empty() => {
            items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(",")
        }
        (Value::Null | Value::Array(_), _) => "none".into(),
        (Value::String(text), _) => text.clone(),
        (other, _) => other.to_string(),
    }
}
