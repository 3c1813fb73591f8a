//! The page's style, libraries and scripts, all inline.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

macro_rules! page {
    ($($part:literal),*) => { include_str!(concat!("../../page/", $($part),*)) };
}
macro_rules! modules {
    ($($name:literal)*) => { [$((concat!("#", $name), page!($name, ".js"))),*] };
}

/// Each with its licence, which goes wherever a copy of it does. The others build on d3.
const LIBRARIES: [(&str, &str); 4] = [
    (page!("vendor/d3/LICENSE"), page!("vendor/d3/d3.min.js")),
    (page!("vendor/d3-sankey/LICENSE"), page!("vendor/d3-sankey/d3-sankey.min.js")),
    (page!("vendor/plot/LICENSE"), page!("vendor/plot/plot.umd.min.js")),
    (page!("vendor/dagre/LICENSE"), page!("vendor/dagre/dagre.min.js")),
];
const MODULES: &[(&str, &str)] = &modules!(
    "data" "dom" "format" "main" "table" "views/calls" "views/causal" "views/compare" "views/details" "views/flame"
    "views/overview" "views/paths" "views/source" "views/work"
);
/// What would end a URL or the element around it.
const UNSAFE: &AsciiSet = &CONTROLS.add(b'#').add(b'%').add(b'?').add(b'<');

/// The modules find each other through an import map of `data:` URLs, so they need no bundler.
pub fn head() -> String {
    let url = |text| format!("data:text/javascript;charset=utf-8,{}", utf8_percent_encode(text, UNSAFE));
    let imports: Map<String, Value> = MODULES.iter().map(|&(name, text)| (name.into(), url(text).into())).collect();
    let libraries = LIBRARIES.map(|(licence, code)| format!("<script>/*\n{licence}*/\n{code}</script>\n")).concat();
    format!(
        "<style>{}</style>\n{libraries}<script type=\"importmap\">{}</script>\n<script type=\"module\">import \"#main\";</script>",
        page!("style.css"),
        json!({ "imports": imports }),
    )
}
