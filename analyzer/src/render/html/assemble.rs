//! Joins the page's files and its data into one document.

use anyhow::Result;
use serde::Serialize;

use crate::base::text::shortened;

macro_rules! sources {
    ($($name:literal),* $(,)?) => { [$(include_str!(concat!("page/", $name))),*] };
}

const STYLES: [&str; 2] = sources!["base.css", "parts.css"];
/// A module comes after those that it imports.
const MODULES: [&str; 21] = sources![
    "format.js",
    "address.js",
    "dom.js",
    "table.js",
    "model.js",
    "moments.js",
    "bands.js",
    "scale.js",
    "painter.js",
    "memory-chart.js",
    "tracks.js",
    "gestures.js",
    "timeline.js",
    "alive.js",
    "findings.js",
    "flame.js",
    "trees.js",
    "pool.js",
    "overview.js",
    "diff.js",
    "main.js",
];

/// `text` is for a viewer that runs no scripts.
pub(super) fn document(title: &str, data: &impl Serialize, text: &str) -> Result<String> {
    // With no `<`, nothing in the data can end its element or open a comment.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    let parts = [escaped(&shortened(title, 80)), STYLES.concat(), escaped(text), data, script()];
    let mut page = String::new();
    // One pass, so that a part is never searched for the next slot.
    let mut parts = parts.iter();
    for piece in include_str!("page/index.html").split("<!-- slot -->") {
        page += piece;
        page += parts.next().map_or("", String::as_str);
    }
    Ok(page)
}

/// The modules as one. Their top-level names all differ, so imports and exports can just go.
fn script() -> String {
    let (mut script, mut in_import) = (String::new(), false);
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        if in_import || line.starts_with("import ") {
            in_import = !line.ends_with(';');
        } else {
            script += line.strip_prefix("export ").unwrap_or(line);
            script.push('\n');
        }
    }
    script
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_close_an_element() {
        let name = "</script></noscript></title><!-- slot --><img onerror=x>";
        let tags = |page: String| page.matches('<').count();
        assert_eq!(tags(document(name, &name, name).unwrap()), tags(document("", &0, "").unwrap()));
    }
}
